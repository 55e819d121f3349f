import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formal.runtime import tables
from formal.runtime.errors import InputError
from formal.runtime.tables import csv_text, parse_table, read_table, write_table

SAVED = {
    "clean": "word,x,y\nsun,0.5,-1\nsea,1.25,2\n",
    "bom and crlf": "\ufeffword,x,y\r\nsun,0.5,-1\r\nsea,1.25,2",
    "decimal commas": "word;x;y\nsun;0,5;-1\nsea;1,25;2\n",
    "tabs": "word\tx\ty\nsun\t0,5\t−1\nsea\t1,25\t2\n",
    "title": "Words, May\n\nWord,X,Y\nsun,0.5,-1\nsea,1.25,2\n",
    "wide title": "a,b,c\nword,x,y\nsun,0.5,-1\nsea,1.25,2\n",
    "padding": ";Words;;;\n;;;;\n;word;x;y;\n;sun;0,5;-1;\n;;;;\n;sea;1,25;2;\n\n",
    "separator line": "sep=;\nword;x;y\nsun;0.5;-1\nsea;1.25;2\n",
    "quotes": '"word","x","y"\n"sun", "0,5","-1"\n" sea ","125%","2"\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_it_is_saved(form, tmp_path):
    (tmp_path / "t.csv").write_bytes(SAVED[form].encode())
    table = read_table(tmp_path / "t.csv", known=["word", "x"])
    assert table.strings(table.require("word")) == ["sun", "sea"]
    assert table.numbers([table.require("x"), table.require("y")]).tolist() == [[0.5, -1], [1.25, 2]]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a,b\nx,1\n\ny,two\n", 4, "`two` in column `b` is not a number"),
        ('a,b\n"x\ny",1\nz,nan\n', 4, "not a finite number"),
        ("a,b\nx,1_0\n", 2, "not a number"),
        ("a,b\nx,1\ny\n", 3, "is empty"),
        ("a,b\nx,1\ny,1,5\nz,2\n", 3, "more cells"),
        ('a,b\nx,1\n"y,2\nz,3\n', 3, "never closed"),
        ('a,b\nx,"1,234"\n', 2, "thousands"),
        ("a;b\nx;1.234\n", 2, "thousands"),
        ("a;b\nx;0.5\ny;0,5\n", 3, "another decimal mark"),
        ("a,b,c\nx,1,2,3\ny,4,5,6\nz,7,8,9\n", 2, "more cells"),
        ("b,B\n1,2\n", 1, "two columns"),
        ("a,c\n1,2\n", 1, "no column `b`"),
        ("\n,,\n", 0, "empty"),
        ("", 0, "empty"),
        ("a\0,\0b\0", 0, "UTF-8"),
    ],
)
def test_errors_name_the_line(text, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        table = parse_table(text)
        table.numbers(table.require("b"))
    assert caught.value.place.line == line


def test_one_number_settles_the_mark_for_all():
    assert parse_table("a;b\nx;1.234\ny;0,5\nz;1 000\n").numbers(1).tolist() == [1234, 0.5, 1000]
    assert parse_table('a,b\nx,"1,234"\ny,0.5\n').numbers(1).tolist() == [1234, 0.5]


def test_blanks():
    values = parse_table("a,b\nx,\ny,NA\nz,2\n").numbers(1, blank=np.nan, blanks=["na"])
    np.testing.assert_equal(values, [np.nan, np.nan, 2])


def test_formulas_stay_text_and_come_back(tmp_path):
    names = ["=1+1", "+x", "-x", "@x", "'=x", "'tis"]
    write_table(tmp_path / "t.csv", [("name", "value"), *((name, -1.5) for name in names)])
    written = list(csv.reader(io.StringIO((tmp_path / "t.csv").read_text())))[1:]
    assert all(name.startswith("'") and value == "-1.5" for name, value in written)
    assert read_table(tmp_path / "t.csv").strings(0) == names


def test_rows_across_blocks_keep_their_lines():
    table = parse_table("a,b\n" + "".join(f"item {i},{i}\n\n" for i in range(20_000)))
    assert table.numbers(1).tolist() == list(range(20_000))
    assert table.place(19_999).line == 40_000


def test_too_many_cells(monkeypatch):
    monkeypatch.setattr(tables, "MAX_CELLS", 100)
    with pytest.raises(InputError, match="more than 100 cells"):
        parse_table("a,b\n" * 51)


cell = st.text("ab ,;\"'=-\n", min_size=1, max_size=5).map(str.strip).filter(bool)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(cell, cell), min_size=1, max_size=5))
def test_what_is_written_is_read(rows):
    table = parse_table(csv_text([("one", "two"), *rows]), known=["one", "two"])
    assert list(zip(table.strings(0), table.strings(1), strict=True)) == rows
