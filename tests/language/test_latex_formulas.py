"""Each line of formulas.txt: LaTeX with the tree that it must be read as, or the error that it must give."""

from pathlib import Path

import pytest

from formal.language.reader import read_text
from formal.language.substitution import canonical


def cases():
    declarations = []
    for line in Path(__file__).with_name("formulas.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith(":"):
            declarations = [*declarations * (not line.startswith("::")), line.lstrip(": ")]
        elif line and not line.startswith("#"):
            sign = "==>" if "  ==>  " in line else "!!!"
            latex, expected = line.split(f"  {sign}  ")
            yield pytest.param("\n".join(declarations), latex, sign, expected, id=latex)


@pytest.mark.parametrize(("declarations", "latex", "sign", "expected"), list(cases()))
def test_formula(declarations, latex, sign, expected, read_in):
    if sign == "!!!":
        with pytest.raises(ValueError) as error:
            print(read_in(declarations, latex))
        assert expected in f"{error.value.cause} {error.value.remedy}"
        assert error.value.place.column and error.value.remedy
    else:
        (claim,) = read_text(f"{declarations}\nclaim c:\n  show defined({expected})")
        assert not claim.error
        assert canonical(read_in(declarations, latex)) is canonical(claim.lines[0].statement.body)
