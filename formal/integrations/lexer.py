"""A Pygments lexer for claims, so that Sphinx, MkDocs and `minted` colour them."""

from pygments.lexer import RegexLexer, bygroups, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Text, Whitespace

_STATEMENTS = "let|assume|sort|data|use|have|show|derive|expect|covers|recurrence"
_LOGIC = ("forall", "exists", "not", "and", "or", "if", "then", "else", "in", "subset")
_TYPES = "real|positive|nonneg|int|nat|dim|complex|bool"
_SIZED_TYPES = "vector|matrix|symmetric|spd|psd|orthogonal|diagonal|invertible|permutation|simplex|set"


class ClaimsLexer(RegexLexer):  # type: ignore[misc]
    name = "Claims"
    aliases = ["claims", "formal"]  # noqa: RUF012
    filenames = ["*.claims"]  # noqa: RUF012

    tokens = {  # noqa: RUF012
        "root": [
            (r"^(claim|textbook)([ \t]+)([\w-]+)", bygroups(Keyword.Declaration, Whitespace, Name.Class)),
            (r"^([ \t]*)(def)([ \t]+)(\w+)", bygroups(Whitespace, Keyword, Whitespace, Name.Function)),
            (rf"^([ \t]*)({_STATEMENTS})\b", bygroups(Whitespace, Keyword)),
            (r"[^\S\n]+|\n", Whitespace),
            (r"#.*", Comment.Single),
            (r'"[^"\n]*"|“[^”\n]*”', String.Double),
            (r"\$[^$]*\$", String.Other),
            (r"\b(by induction on|using|from above|from below)\b", Keyword),
            (words(_LOGIC, prefix=r"\b", suffix=r"\b"), Operator.Word),
            (rf"\b({_TYPES})\b|\b({_SIZED_TYPES})(?=\((?!\w+ in ))", Keyword.Type),
            (r"\b(true|false|pi|inf)\b|[π∞]", Name.Constant),
            (r"(\d+(\.\d+)?|(?<!\.)\.\d+)([eE][-+]?\d+)?", Number),
            (r"\.T\b|\.\.|\.?[-+*/^]|[=<>!~@|≤≥≠≈∀∃¬∧∨⇒⇔∈⊆·×−→⊙⊗‖]", Operator),
            (r"[^\W\d]\w*(?=\.?\()", Name.Function),
            (r"[^\W\d]\w*", Name),
            (r"[()\[\]{},:.;]", Punctuation),
            (r".", Text),
        ]
    }
