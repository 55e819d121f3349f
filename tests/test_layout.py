"""A package imports only those above it, so that data flows one way: text, tree, evidence, verdict, page."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import formal

PACKAGE = Path(formal.__file__).parent
MAY_IMPORT = {
    "runtime": "",
    "language": "",
    "values": "language",
    "kernel": "language values",
    "symbolic": "language",
    "methods": "language values kernel symbolic",
    "prover": "language values kernel symbolic methods",
    # It draws and shrinks inputs with the search's own code.
    "conformance": "language values kernel methods prover",
    "systems": "prover",
    "fields": "",
    "similarity": "",
    # Of the packages that decide, it reads only the records that they give.
    "render": "language kernel conformance systems fields similarity",
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{name.name}" for name in node.names)
        elif isinstance(node, ast.Import):
            yield from (name.name for name in node.names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_go_upwards(package):
    allowed = {package, "runtime", "__version__", *MAY_IMPORT[package].split()}
    strays = [
        f"{path.relative_to(PACKAGE)}: {name}"
        for path in (PACKAGE / package).rglob("*.py")
        for name in imported(path)
        if name.startswith("formal.") and name.split(".")[1] not in allowed
    ]
    assert strays == []


def test_no_package_is_left_out_or_shares_a_public_name():
    packages = {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    assert packages == {*MAY_IMPORT, "cli", "integrations"}
    assert packages.isdisjoint(formal.__all__)


def test_input_is_never_run_as_code():
    calls = [
        f"{path.relative_to(PACKAGE)}:{node.lineno}"
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call)
        and (
            getattr(node.func, "id", "") in ("eval", "exec")
            or ast.unparse(node.func).endswith(("sympify", "parse_expr"))
        )
    ]
    assert calls == []


def test_an_easy_claim_imports_nothing_heavy():
    script = (
        "import sys; from formal.language.reader import read_expression; from formal.prover.decide import decide;"
        "print(decide(read_expression('(x+1)^2 = x^2 + 2x + 1'), 10).verdict,"
        " *{'sympy', 'z3', 'numpy', 'scipy', 'networkx', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["proved"]
