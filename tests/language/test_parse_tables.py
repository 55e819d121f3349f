import json

from formal.language import parse_tables

STATEMENT = "show forall k: nat. sum(i in 1..k, A[i, :] * 2x^-1) <= ||y|| using lemma"


def test_the_tables_are_those_of_the_grammar():
    checksum = json.loads(parse_tables.TABLES.read_bytes())[0][0]
    remedy = "run: python -m formal.language.parse_tables"
    assert checksum == parse_tables.stamp(parse_tables.GRAMMAR.read_text(encoding="utf-8"))[0], remedy


def test_another_version_of_lark_builds_the_same_parser(monkeypatch):
    stored = parse_tables.parser(None).parse(STATEMENT)
    monkeypatch.setattr("lark.__version__", "0")
    assert parse_tables.parser(None).parse(STATEMENT) == stored
