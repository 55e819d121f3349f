"""A manuscript as the blocks of a claims file, in which a display supplies a goal, a definition or an assumption."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from formal.language import operators
from formal.language.claims import Assumption
from formal.language.declarations import Context, declare, line_of
from formal.language.latex import statements
from formal.language.latex.atoms import Row
from formal.language.latex.manuscript import Display, Manuscript
from formal.language.latex.typesetting import typeset
from formal.language.layout import Block, Statement, keyword
from formal.language.scope import Scope
from formal.language.syntax import Source, Syntax, parse
from formal.language.tree import UNREADABLE, Expr, var
from formal.runtime.errors import InputError

_HINTS = ("using", "by")


def blocks(manuscript: Manuscript) -> Iterator[Block | InputError]:
    """An error is a fault in the LaTeX outside all claims. Each block must be read before the next is asked for."""
    claim: Block | None = None
    held: list[Source] = []  # at file level, from a `def` or `assume` that waits for the next display
    hints: list[Source] = []
    for event in manuscript.events():
        if isinstance(event, InputError):
            yield event
        elif isinstance(event, Display):
            yield from (Block(it, action=partial(take, it, event) if _waits(it) else None) for it in held)
            held = []
            if claim and any(isinstance(it, Source) and _waits(it) for it in claim.body):
                claim.body = [
                    partial(take, it, event) if isinstance(it, Source) and _waits(it) else it for it in claim.body
                ]
            elif claim:
                yield Block(claim.head, [*claim.body, partial(show, event, hints)])
                claim = None
        elif Block(event).is_claim:
            yield from _without_display(claim)
            claim, hints = Block(event._replace(lines=(event.lines[0].removesuffix(":") + ":",))), []
        elif claim and keyword(event) in _HINTS:
            hints.append(event)
        elif claim:
            claim.body.append(event)
        elif held or _waits(event):
            held.append(event)
        else:
            yield Block(event)
    if held:
        yield InputError("no display follows this statement", "Put it just before its equation.", held[0].place())
    yield from _without_display(claim)


def _waits(source: Source) -> bool:
    text = " ".join(source.lines).strip()
    return (keyword(source) == "def" and "=" not in text) or bool(re.fullmatch(r"assume(\s+\w+\s*:)?", text))


def _without_display(claim: Block | None) -> Iterator[Block]:
    def refuse(context: Context) -> None:
        if all(line.kind == "have" for line in context.lines):
            raise InputError("no display follows this claim", "Put the comment just before its equation.")

    if claim:
        body: list[Statement] = [*claim.body, refuse]
        yield Block(claim.head, body)


def _row(display: Display, scope: Scope) -> Row:
    if display.error:
        raise display.error
    return typeset(display.tokens, scope.notation.macros)


def show(display: Display, hints: list[Source], context: Context) -> None:
    found = statements.goals(_row(display, context.scope), display.place, context.scope, display.environment)
    for x in found.variables:
        context.variables.append(x)
        context.scope.declare(x.name, x)
    context.assumptions += [Assumption(e, at.place) for e, at in found.conditions]
    text = " ".join(("show true", *(line.strip() for hint in hints for line in hint.lines)))
    source = (hints[0] if hints else Source(display.place.file, display.place.line, ()))._replace(lines=(text,))
    hinted = line_of(parse(source), display.place, context)
    for e, at in found.links:
        if e.type.kind != "bool":
            raise at.error("this display states nothing", "Put the claim before an equation or an inequality.")
        context.lines.append(replace(hinted, statement=e, place=at.place))


def take(source: Source, display: Display, context: Context) -> None:
    """A `def` without its right side, or an `assume` without its formula, takes that from the display."""
    node = parse(
        source._replace(lines=(*source.lines[:-1], source.lines[-1] + (" = 0" if keyword(source) == "def" else " 0")))
    )
    groups = node.parts[1].parts[0].parts if node.kind == "define" and node.parts[1] else ()
    parameters = [name.text for group in groups for name in group.parts[0].parts]

    def read(scope: Scope) -> Expr:
        row, (_, _, place, _) = _row(display, scope), display
        if node.kind == "assume":
            return operators.formula(statements.goals(row, place, scope, display.environment).statement)
        return statements.definition(row, place, scope, display.environment, node.text, parameters)

    declare(node._replace(parts=(*node.parts[:-1], Syntax("display", (read,), "", display.place))), context)


def set_aside(source: Source, context: Context) -> bool:
    """Keeps the name of a `def` that could not be read from meaning anything else. False for any other statement."""
    found = re.match(r"\s*def\s+(\w+)", source.lines[0])
    if not found or found[1] in context.scope.names:
        return False
    with suppress(InputError):
        context.scope.declare(found[1], var(found[1], UNREADABLE))
    return True
