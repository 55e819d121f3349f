"""LaTeX to the typed tree, directed by the declarations in scope. What has two readings is an error.

`tokens` and `macros` do what TeX does to the source; `typesetting` and `brackets` give the row of `atoms` that stands
on the page; `displays` parts it into equations and conditions; `parser`, with the modules for each kind of factor,
gives those their meaning; and `reading` sees to it that there is only one.
"""

from formal.language.latex.statements import goals
from formal.language.latex.tokens import tokenise
from formal.language.latex.typesetting import typeset
from formal.language.scope import Scope
from formal.language.tree import Expr, allow_deep_trees
from formal.runtime.errors import Place

__all__ = ["read_latex", "tokenise", "typeset"]


def read_latex(text: str, place: Place, scope: Scope) -> Expr:
    """The expression that `text` stands for. It begins at `place`."""
    allow_deep_trees()
    return goals(typeset(list(tokenise(text, place)), scope.notation.macros), place, scope).statement
