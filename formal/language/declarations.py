"""The statements that stand at file level or in a claim: `let`, `assume`, `def`, `sort`, `data` and `recurrence`."""

import re
from collections import ChainMap
from dataclasses import dataclass, field, replace
from typing import Literal, cast

from formal.language import binders, operators
from formal.language.build import apply, build, construct, eq, function_type, ite, le
from formal.language.claims import Assumption, Line, Obligation
from formal.language.elaboration import bind_groups, expression, sizes_in, statement, type_of
from formal.language.recursion import recursive
from formal.language.scope import DataFunction, Meaning, Scope, closed
from formal.language.sizes import at_least, size
from formal.language.substitution import substitute, substitute_type
from formal.language.syntax import Source, Syntax, parse
from formal.language.tree import DIM, INT, ITSELF, NAT, REAL, Expr, Type, fresh, subterms, var
from formal.runtime.errors import InputError, Place


@dataclass
class Context:
    """All that has been declared so far."""

    scope: Scope = field(default_factory=Scope)
    variables: list[Expr] = field(default_factory=list)
    definitions: list[Expr] = field(default_factory=list)
    assumptions: list[Assumption] = field(default_factory=list)
    obligations: list[tuple[Expr, Obligation]] = field(default_factory=list)  # each with the function that owes it
    lines: list[Line] = field(default_factory=list)
    in_claim: bool = False

    def for_claim(self) -> "Context":
        scope = replace(self.scope.inner(), places=ChainMap({}, self.scope.places), columns=set(self.scope.columns))
        scope.notes = []
        return Context(
            scope, self.variables[:], self.definitions[:], self.assumptions[:], self.obligations[:], [], True
        )

    def let(self, name: str, type: Type, place: Place) -> Expr:
        variable = var(name, type)
        self.scope.declare(name, variable)
        hidden = next((old for old in self.variables if old.name == name), None)
        if hidden:
            del self.scope.names[name]
            names = {old.name for old in self.variables}
            outer = next(new for k in range(1, len(names) + 2) if (new := name + "_outer" * k) not in names)
            renaming = {hidden: var(outer, hidden.type)}
            self._substitute(renaming)
            self.scope.names[name] = variable = var(name, substitute_type(type, renaming))
        self.variables.append(variable)
        # A variable has a value only where its type is not empty.
        doubtful = [n for n in dict.fromkeys(sizes_in(variable.type)) if not at_least(n, 1)]
        self.assumptions += [Assumption(le(1, n), place) for n in doubtful]
        return variable

    def _substitute(self, values: dict[Expr, Expr]) -> None:
        def moved(meaning: Meaning) -> Meaning:
            if isinstance(meaning, DataFunction):
                return meaning._replace(type=substitute_type(meaning.type, values))
            return substitute(meaning, values) if isinstance(meaning, Expr) else substitute_type(meaning, values)

        self.scope.names.maps[:] = [{name: moved(it) for name, it in level.items()} for level in self.scope.names.maps]
        self.variables = [substitute(e, values) for e in self.variables]
        self.definitions = [substitute(e, values) for e in self.definitions]
        self.assumptions = [replace(it, statement=substitute(it.statement, values)) for it in self.assumptions]
        self.lines = [
            replace(
                it,
                statement=substitute(it.statement, values),
                induction=it.induction and substitute(it.induction, values),
            )
            for it in self.lines
        ]
        self.obligations = [
            (substitute(owner, values), replace(it, statement=substitute(it.statement, values)))
            for owner, it in self.obligations
        ]

    def define(self, name: str, body: Expr) -> Expr:
        definition = build("def", body, data=name)
        self.scope.declare(name, definition)
        self.definitions.append(definition)
        return definition

    def type_name(self, name: str) -> str:
        """A name for a new sort or data type that no other has, not even one that it hides."""
        return f"{name}_inner" if any(isinstance(level.get(name), Type) for level in self.scope.names.maps) else name


def declare(node: Syntax, context: Context) -> None:
    try:
        _DECLARATIONS[node.kind](node, context)
    except InputError as error:
        raise error.at(node.place) from None


def _let(node: Syntax, context: Context) -> None:
    for group in node.parts[0].parts:
        type = type_of(group.parts[1], context.scope)
        for name in group.parts[0].parts:
            try:
                type = context.let(name.text, type, name.place).type
            except InputError as error:
                raise error.at(name.place) from None
            if group.parts[1].text == "matrix" and any(n.value == 1 for n in type.sizes):
                context.scope.columns.add(name.text)


def _assume(node: Syntax, context: Context) -> None:
    name, *formulas = node.parts
    for part in formulas:
        place = Place(part.place.file, part.place.line, 0, part.place.text)
        assumed = statement(part, context.scope)
        context.assumptions.append(Assumption(assumed, place, name.text if name else "", not context.in_claim))


def _define(node: Syntax, context: Context) -> None:
    name, parameters, result, text = node.parts
    outer = context.scope.inner()
    scope = outer.inner()
    bound = bind_groups(parameters.parts[0].parts, scope) if parameters else ()
    type = type_of(result, scope) if result else None
    itself = None
    if type and bound and all(part.free.isdisjoint(bound) for part in (type, *(x.type for x in bound))):
        itself = outer.bind(name.text, function_type(*(x.type for x in bound), type))
    try:
        body = expression(text, scope)
    except InputError as error:
        if error.cause == f"`{name.text}` is not declared":
            remedy = "A recursive `def` has a result type of fixed size, as in `def f(k: nat): real = …`."
            raise InputError(f"`{name.text}` is used in its own definition", remedy, error.place) from None
        raise
    fitted = operators.fit(body, type) if type else body
    if itself in fitted.free:
        fun = closed(build("fun", body if body.type.is_number and fitted.type.is_number else fitted, bound=bound))
        _define_recursively([name.text], (itself,), (fun,), name.place, context)
        return
    if type and type.base != type:
        # The identity on the result type makes the body undefined where it falls outside.
        y = var("value", type)
        fitted = apply(build("fun", y, bound=(y,)), fitted)
    context.define(name.text, closed(build("fun", operators.settled(fitted), bound=bound)) if bound else fitted)


def _define_recursively(
    titles: list[str], names: tuple[Expr, ...], funs: tuple[Expr, ...], place: Place, context: Context
) -> None:
    functions, obligations = recursive(names, funs, place)
    for title, function in zip(titles, functions, strict=True):
        definition = context.define(title, function)
        context.obligations += [(definition, obligation) for obligation in obligations]


def _sort(node: Syntax, context: Context) -> None:
    for name in node.parts[0].parts:
        context.scope.declare(name.text, Type("sort", name=context.type_name(name.text)))


def _holds_itself(type: Type) -> bool:
    return type == ITSELF or any(map(_holds_itself, type.parts))


def _data(node: Syntax, context: Context) -> None:
    name, scope = node.parts[0].text, context.scope.inner()
    scope.declare(name, ITSELF)
    constructors = []
    for constructor, parameters in (part.parts for part in node.parts[1:]):
        groups = parameters.parts[0].parts if parameters else ()
        fields = tuple((it.text, type_of(group.parts[1], scope)) for group in groups for it in group.parts[0].parts)
        if any(part != ITSELF and _holds_itself(part) for _, part in fields):
            remedy = "Let a field be the type itself, or a list of it that is declared in the same type."
            raise InputError(f"`{name}` holds functions or sets of itself", remedy, constructor.place)
        if not all(at_least(n, 1) for _, part in fields for n in sizes_in(part)):
            raise InputError("a size in this field may be less than 1", "Use a `dim`.", constructor.place)
        constructors.append((constructor.text, fields))
    if all(any(part == ITSELF for _, part in fields) for _, fields in constructors):
        raise InputError(f"`{name}` has no values", f"Add a constructor that needs no `{name}`.")
    type = Type("data", name=context.type_name(name), constructors=tuple(constructors))
    context.scope.declare(name, type)
    for constructor, fields in constructors:
        context.scope.declare(
            constructor, DataFunction("construct", type, constructor) if fields else construct(type, constructor)
        )
        if f"is_{constructor}" not in context.scope.names:
            # A test is a convenience, and gives way to a name that the user declares later.
            context.scope.names.maps.append({f"is_{constructor}": DataFunction("is", type, constructor)})
        for position, (selector, _) in enumerate(fields):
            context.scope.declare(selector, DataFunction("select", type, constructor, position))


_DECLARATIONS = {"let": _let, "assume": _assume, "define": _define, "sort": _sort, "data": _data}


def line_of(node: Syntax, place: Place, context: Context) -> Line:
    """A `have`, `show` or `derive` line."""
    word, name, text, *hints = node.parts
    if word.text == "derive":
        try:
            e = binders.quantity(expression(text, context.scope))
        except InputError as error:
            raise error.at(text.place) from None
    else:
        e = statement(text, context.scope)
    line = Line(cast(Literal["have", "show", "derive"], word.text), e, place, name.text if name else "")
    for hint in hints:
        if hint.kind == "using":
            line = replace(line, using=(*line.using, *(it.text for it in hint.parts[0].parts)))
            continue
        variable = context.scope.names.get(hint.text)
        if not isinstance(variable, Expr) or variable.op != "var":
            # The variable of a leading `forall`, which the prover introduces under its own name.
            variable = next(
                (it.bound[0] for it in subterms(e) if it.op == "forall" and it.bound[0].name == hint.text), None
            )
        if not variable or (
            variable.type.kind not in ("set", "data") and variable.type.refinement not in ("nat", "dim")
        ):
            remedy = "Name a variable of type nat, dim, a set or a data type."
            raise InputError(f"there is no induction on `{hint.text}`", remedy, hint.place)
        line = replace(line, induction=variable)
    return line


def notation(source: Source, context: Context) -> None:
    """`layout numerator`, `layout denominator`, or `read $…$ as name`."""
    scope, text = context.scope, " ".join(source.lines).strip()
    if layout := re.fullmatch(r"layout:?\s+(numerator|denominator)", text):
        scope.notation = scope.notation._replace(layout=layout[1])
    elif named := re.fullmatch(r"read\s+\$([^$]+)\$\s+as\s+(\w+)", text):
        from formal.language.latex import tokenise, typeset

        row = typeset(list(tokenise(named[1], source.place())), scope.notation.macros)
        scope.notation = scope.notation._replace(renamed=((row, named[2]),) * bool(row) + scope.notation.renamed)
    else:
        remedy = r"Write `layout numerator`, `layout denominator`, or `read $\sigma$ as sigmoid`."
        raise InputError("this is not how notation is declared", remedy, source.place())


_RECURRENCE = "Write a start such as `h(0) = 0` and a step such as `h(t) = h(t - 1) + x(t)`, one a line."


def recurrence(equations: list[Source], place: Place, context: Context) -> None:
    """States that are given by their starts and their steps, and that may use each other."""
    starts: dict[str, dict[int, Expr]] = {}
    steps: dict[str, tuple[Syntax, Syntax]] = {}
    for source in equations:
        node = parse(source._replace(lines=("?" + source.lines[0][1:], *source.lines[1:])))
        left = (
            node.parts[0] if node.kind == "comparison" and len(node.parts) == 3 and node.parts[1].text == "=" else node
        )
        if left is node or left.kind != "call" or len(left.parts) != 2 or left.parts[0].kind != "name":
            raise InputError("this is neither a start nor a step", _RECURRENCE, source.place())
        name, index = left.parts[0].text, left.parts[1]
        at = int(index.text) if index.kind == "number" and index.text.isdigit() and len(index.text) < 4 else None
        if (name in steps) if at is None else (at in starts.get(name, {})):
            raise InputError(f"this is given twice for `{name}`", _RECURRENCE, source.place())
        if at is None:
            steps[name] = index, node.parts[2]
        else:
            starts.setdefault(name, {})[at] = expression(node.parts[2], context.scope)
    if not steps or starts.keys() != steps.keys():
        raise InputError("each state needs a start and a step", _RECURRENCE, place)
    scope = context.scope.inner()
    try:
        names = tuple(scope.bind(name, _sequence_type(starts[name])) for name in steps)
        funs = tuple(_state(state, starts[name], *steps[name], scope) for name, state in zip(steps, names, strict=True))
        _define_recursively(list(steps), names, funs, place, context)
    except InputError as error:
        raise error.at(place) from None


def _sequence_type(starts: dict[int, Expr]) -> Type:
    first = min(starts)
    if first > 1 or sorted(starts) != list(range(first, first + len(starts))):
        raise InputError("the starts must follow one another from 0 or from 1", _RECURRENCE)
    value = starts[first].type.base
    return function_type(DIM if first else NAT, REAL if value == INT else value)


def _state(state: Expr, starts: dict[int, Expr], index: Syntax, text: Syntax, outer: Scope) -> Expr:
    letter = index.parts[0] if index.kind == "infix" else index
    if letter.kind != "name":
        raise InputError("a step is for `t` or for `t + 1`", _RECURRENCE, index.place)
    scope, (domain, result) = outer.inner(), state.type.parts
    written = fresh(letter.text, INT)
    scope.declare(letter.text, written)
    ahead = size(operators.fit(expression(index, scope), INT) - written)
    if ahead.value is None:
        raise InputError("a step is for `t` or for `t + 1`", _RECURRENCE, index.place)
    t = fresh(letter.text, domain)
    body = substitute(operators.fit(expression(text, scope), result), {written: size(t - ahead)})
    for at in sorted(starts, reverse=True):
        body = ite(eq(t, at), operators.fit(starts[at], result), body)
    return closed(build("fun", body, bound=(t,)))
