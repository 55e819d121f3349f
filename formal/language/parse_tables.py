"""The parser's tables, kept in `grammar.json`, since building them takes longer than an easy proof.

After changing `grammar.lark`, run `python -m formal.language.parse_tables`. Until then, and with another version of
Lark, the tables are built at each start.
"""

import json
import zlib
from pathlib import Path
from typing import Any

import lark
from lark.grammar import Rule
from lark.lexer import TerminalDef

GRAMMAR = Path(__file__).with_name("grammar.lark")
TABLES = GRAMMAR.with_suffix(".json")


def stamp(grammar: str) -> list[Any]:
    return [zlib.crc32(grammar.encode()), lark.__version__]


def parser(transformer: Any) -> lark.Lark:
    grammar = GRAMMAR.read_text(encoding="utf-8")
    made_from, tables, memo = json.loads(TABLES.read_bytes(), object_hook=_numbered)
    if made_from != stamp(grammar):
        return lark.Lark(grammar, parser="lalr", transformer=transformer)
    # Lark's public loader takes only a pickle, and no transformer.
    loaded: lark.Lark = lark.Lark._load_from_dict(tables, memo, transformer=transformer)  # type: ignore[no-untyped-call]
    return loaded


def _numbered(table: dict[str, Any]) -> dict[str | int, Any]:
    return {int(key) if key.isdigit() else key: value for key, value in table.items()}


if __name__ == "__main__":
    text = GRAMMAR.read_text(encoding="utf-8")
    parts = lark.Lark(text, parser="lalr").memo_serialize([TerminalDef, Rule])
    TABLES.write_text(json.dumps([stamp(text), *parts], separators=(",", ":")) + "\n", encoding="ascii")
