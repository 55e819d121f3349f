"""A whole formula or display: its goals, each under the conditions that are set beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from formal.language import operators
from formal.language.build import all_of, between, build, implies
from formal.language.definedness import member
from formal.language.latex import chance, logic, names, ranges, spaces
from formal.language.latex.atoms import RELATIONS, Atom, Row, find, has, only, split, walk, written
from formal.language.latex.displays import Piece, pieces
from formal.language.latex.logic import Link
from formal.language.latex.parser import Parser, finite
from formal.language.latex.reading import Reading, settle
from formal.language.latex_names import COUNTERS
from formal.language.scope import Scope, closed
from formal.language.tree import INT, ONE, TRUE, Expr, Type, variables
from formal.runtime.errors import InputError, Place

_BOUNDS = ("<", ">", "\\le", "\\ge", "\\ne", "\\in", "\\succ", "\\succeq")


@dataclass
class Goals:
    """For all `variables`, where the `conditions` hold, each link holds."""

    variables: list[Expr] = field(default_factory=list)
    conditions: list[Link] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)

    def trees(self) -> list[Expr]:
        return [self.statement]

    @property
    def statement(self) -> Expr:
        parts = [link.statement for link in self.links]
        e = build("and", *parts) if len(parts) > 1 else parts[0]
        e = implies(all_of(*(it.statement for it in self.conditions)), e)
        for x in reversed(self.variables):
            e = closed(build("forall", e, bound=(x,)))
        return e


def goals(row: Row, place: Place, scope: Scope, environment: str = "") -> Goals:
    found = pieces(_renamed(row, scope), environment)
    if not found:
        raise InputError("this formula is empty", "Write an expression or an equation.", place)
    near = Atom("sign", "$", place)
    row = tuple(atom for piece in found for atom in piece.atoms)
    return settle(row, scope, lambda reading: _Display(reading, scope, near).read(found), Goals.trees)


def _renamed(row: Row, scope: Scope) -> Row:
    """The row with each notation that the author has named replaced by that name."""
    if not scope.notation.renamed:
        return row
    found, k = [], 0
    while k < len(row):
        for pattern, name in sorted(scope.notation.renamed, key=lambda it: -len(it[0])):
            *start, last = row[k : k + len(pattern)]
            kept = replace(last, sub=last.sub * bool(pattern[-1].sub), sup=last.sup * bool(pattern[-1].sup))
            if (*start, kept) == pattern and all(
                a.font == b.font for a, b in zip((*start, last), pattern, strict=True)
            ):
                sub, sup = last.sub * (not kept.sub), last.sup * (not kept.sup)
                atom, k = Atom("word", name, row[k].place, sub=sub, sup=sup, gap=row[k].gap), k + len(pattern)
                break
        else:
            atom, k = row[k], k + 1
        args = tuple(_renamed(arg, scope) for arg in atom.args)
        found.append(replace(atom, args=args, sub=_renamed(atom.sub, scope), sup=_renamed(atom.sup, scope)))
    return tuple(found)


class _Display:
    def __init__(self, reading: Reading, scope: Scope, near: Atom) -> None:
        self.reading, self.p = reading, Parser(reading, scope.inner(), (), near)
        self.goals = Goals()
        self.unbounded: dict[Expr, Atom] = {}  # indices that `\forall i` gives without a range

    def read(self, found: Sequence[Piece]) -> Goals:
        """Conditions govern the equations back to the last condition, or, if they come first, all of them."""
        groups: list[tuple[list[Piece], list[Piece]]] = [([], [])]
        for k, piece in enumerate(found):
            if self._is_condition(piece, is_first=not any(equations for equations, _ in groups), found=found[k:]):
                groups[-1][1].append(piece)
            elif groups[-1][0] and groups[-1][1] and found[0] is not groups[0][1][0]:
                groups.append(([piece], []))
            else:
                groups[-1][0].append(piece)
        for equations, conditions in groups:
            given = self._conditions(conditions)
            links = [link for piece in equations for link in self._links(piece.row)]
            if not links:
                raise found[0].atoms[0].error("there is a condition here, but no equation", "State what then holds.")
            given += self._ranges(links)
            if len(groups) == 1:
                self.goals.conditions = given
            elif given:
                premise = all_of(*(it.statement for it in given))
                links = [Link(implies(premise, operators.formula(e)), at) for e, at in links]
            self.goals.links += links
        return self._finished()

    def _finished(self) -> Goals:
        goals, finished = self.goals, self.reading.finished
        goals.conditions = [Link(finished(e), at) for e, at in goals.conditions]
        goals.links = [Link(finished(e), at) for e, at in goals.links]
        for e, at in goals.links:
            with self.p.placed(at):
                if len(goals.links) > 1 or goals.conditions or goals.variables:
                    operators.formula(e)
            self._check_free(e, at)
        return goals

    def _check_free(self, e: Expr, at: Atom) -> None:
        free = {x.name for x in variables(e)}
        for name, sign in self.reading.integrated.items():
            if name in free and sign.is_plain:
                cause = f"`{name}` is also used outside this integral, which has no bounds"
                raise sign.error(cause, "Give its bounds; for an antiderivative, state the derivative of the result.")
        for name in free & self.reading.drawn:
            raise at.error(f"`{name}` may be what is drawn, or a constant", r"Write `\mathbb{E}_{x \sim p}[…]`.")
        for name in free & self.reading.laws.keys():
            remedy = "Put it under an expectation, or leave out its distribution."
            raise at.error(f"`{name}` is drawn at random, but stands outside an expectation", remedy)

    def _links(self, row: Row) -> list[Link]:
        """A new name at either end of a chain, as in `a = b =: c`, claims nothing."""
        i, j = (1 + any(it.fence == "(" for it in part) for part in (row[1:2], row[1:][-1:]))
        for name, sign, rest in ((row[0], row[i : i + 1], row[i + 1 :]), (row[-j], row[-j - 1 : -j], row[: -j - 1])):
            is_new = name.is_name and name.text not in ("I", "e", "pi") and not names.resolve(self.p, name)
            if is_new and sign and sign[0].font == "naming" and has(rest, RELATIONS):
                return self._links(rest)
        p = self.p.on(row)
        found = logic.links(p)
        p.end()
        return found

    def _is_condition(self, piece: Piece, is_first: bool, found: Sequence[Piece]) -> bool:
        """With no word before it, a bound on a declared variable is a condition, as in `f(x) > 0, \\quad x > 1`."""
        row = piece.row
        if is_first and piece.word:
            # After a leading quantifier, the last piece is what is claimed.
            return len(found) > 1 and (piece.word != "for" or self._is_bound(row) or not has(row, RELATIONS))
        if is_first:
            return False
        is_definition = piece.word in ("where", "with") and only(row[1:2]) == "="
        if piece.is_carried and not (is_definition or self._is_bound(row) or not has(row, RELATIONS)):
            if found[1:] and found[1].word and not found[1].is_carried:
                return False
            raise row[0].error(
                "this may be one more condition, or a claim", "Give it a line of its own, or an `assume`."
            )
        if is_definition:
            meaning = self._meaning(row[0])
            return meaning is None or meaning.op != "def"
        if piece.word == "(" and not self._is_bound(row):
            raise row[0].error(
                "this may be a condition or a reason", r"Write `\text{for}` or `\text{since}` before it."
            )
        if not piece.word and self._is_bound(row):
            self.reading.note(f"`{written(*row)}` is read as a condition")
            return True
        return bool(piece.word)

    def _meaning(self, atom: Atom) -> Expr | None:
        found = names.resolve(self.p, atom) if atom.is_name else None
        meaning = self.p.scope.names[found[0]] if found else None
        return meaning if isinstance(meaning, Expr) else None

    def _is_bound(self, row: Row) -> bool:
        signs = {atom.sign for atom in row if atom.sign in RELATIONS}
        if signs == {"\\sim"} or (signs == {"\\in"} and find(row, signs) % 2 and row[0].is_name):
            return True
        sides = [side[0].body if len(side) == 1 and side[0].fence == "|" else side for side in split(row, signs)]
        symbols = [atom for side in sides for atom in walk(side) if atom.is_name]
        is_simple = any(
            all(len(it) == 1 and it[0].is_name and not it[0].sup for it in split(side, (",",))) for side in sides
        )
        are_variables = all((it := self._meaning(atom)) is None or it.op == "var" for atom in symbols)
        return bool(signs) and signs <= set(_BOUNDS) and is_simple and are_variables and len(symbols) <= 3

    def _conditions(self, found: Sequence[Piece]) -> list[Link]:
        """A definition may use those after it, so whatever cannot be read yet waits for the others."""
        links: list[Link] = []
        waiting = [piece.row for piece in found]
        while waiting:
            failed = {}
            for row in waiting:
                try:
                    with self.p.placed(row[0]):
                        links += [Link(e, row[0]) for e in self._condition(row) if e is not TRUE]
                except InputError as error:
                    failed[row] = error
            if len(failed) == len(waiting):
                raise failed[waiting[0]]
            waiting = list(failed)
        return links

    def _condition(self, row: Row) -> list[Expr]:
        p, at = self.p, find(row, RELATIONS)
        symbols, rest = split(row[:at], (",",)), row[at:]
        sign = rest[0].sign if rest else ""
        if not all(len(symbol) == 1 and symbol[0].is_name for symbol in symbols):
            for side in split(row, RELATIONS)[1:-1]:
                if len(side) == 1 and side[0].text in COUNTERS and not self._meaning(side[0]):
                    self._introduce(side, INT)
            return [operators.formula(p.value(row))]
        found = []
        for symbol in symbols:
            meaning, name = self._meaning(symbol[0]), names.name_of(p, symbol, row[0])
            type = spaces.space(p, rest[1:]) if sign == "\\in" else None
            if sign == "\\sim":
                self.reading.laws[name] = chance.law_of(p, rest[1:])
            elif meaning is None and sign == "=":
                p.scope.declare(name, build("def", finite(p.value(rest[1:])), data=name))
            elif meaning is None and not rest and name in COUNTERS:
                self.unbounded[self._introduce(symbol, INT)] = symbol[0]
            elif meaning is None and type:
                self._introduce(symbol, type)
            elif type:
                found.append(_belongs(p.value(symbol), type))
            else:
                if meaning is None:
                    is_counter = name in COUNTERS and sign in _BOUNDS[:5]
                    self._introduce(symbol, INT if is_counter else spaces.type_under(p, name, rest))
                found += [operators.formula(p.value(symbol + rest))] if rest else []
        return found

    def _introduce(self, symbol: Row, type: Type) -> Expr:
        x = self.p.scope.bind(names.name_of(self.p, symbol, symbol[0]), type)
        self.goals.variables.append(x)
        return x

    def _ranges(self, links: list[Link]) -> list[Link]:
        found = []
        while self.unbounded:
            i, atom = self.unbounded.popitem()
            n = ranges.length_of(i, *(link.statement for link in links))
            if n is None:
                raise atom.error(f"the range of `{atom.text}` is not given", rf"Write `{atom.text} = 1, \dots, n`.")
            found.append(Link(between(ONE, i, n), atom))
        return found


def _belongs(e: Expr, type: Type) -> Expr:
    if e.type.kind == "real" and type.kind == "int":
        raise InputError(f"`{e}` is declared as a real number", "Declare it as `int` or `nat`.")
    operators.need(e, e.type.kind != "complex" or type.kind == "complex", f"a value of type {type}")
    return member(operators.fit(e, type), type) if e.type.refinement != type.refinement else TRUE


def definition(row: Row, place: Place, scope: Scope, environment: str, name: str, parameters: Sequence[str]) -> Expr:
    """The right side of the equation whose left side is `name`, with these parameters as its scripts and arguments."""
    for piece in pieces(_renamed(row, scope), environment):
        left, *sides = split(piece.row, RELATIONS)
        if sides and left and left[0].is_name and piece.row[len(left)].sign == "=" and _heads(left, name, parameters):
            return goals(sides[0], place, scope).statement
    head = f"{name}({', '.join(parameters)})" if parameters else name
    raise InputError(
        f"no equation in this display has `{head}` on its left", "Name it, and its parameters, as there.", place
    )


def _heads(left: Row, name: str, parameters: Sequence[str]) -> bool:
    head = left[0]
    if len(left) > 2 or (left[1:] and left[1].fence not in ("(", "[")):
        return False
    for sub, sup in ((head.sub, head.sup), ((), head.sup), (head.sub, ()), ((), ())):
        rest = (*head.sub[len(sub) :], *head.sup[len(sup) :], *left[1:])
        inner = [it for atom in rest for it in (atom.body if atom.fence else (atom,))]
        given = [it for it in inner if it.sign not in (",", ";", "\\mid")]
        is_named = names.is_spelt(replace(head, sub=sub, sup=sup), name) and len(given) == len(parameters)
        if is_named and all(any(it.is_name and names.is_spelt(it, x) for it in given) for x in parameters):
            return True
    return False
