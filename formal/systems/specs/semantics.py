"""Gives each node of a spec its axes, referent and interpretation, and brings what meets to the rules."""

from collections import Counter
from typing import NamedTuple

from formal.runtime.errors import InputError
from formal.systems import rules
from formal.systems.properties import Properties
from formal.systems.specs import axes as ax
from formal.systems.specs.axes import MASKED, NORMALISED, PAST, SHARED, Axes, Axis, Factor
from formal.systems.specs.reader import Architecture, Node
from formal.systems.specs.sizes import FEATURE, ITEM, MAX_ATOMS, MAX_AXES, TOKEN, written

JOINED = "…"  # the sequence of tokens that `concat` makes


class Reading(NamedTuple):
    """An ordered interpretation (§4.2): its name and, where the spec writes them out, its properties."""

    name: str
    properties: tuple[str, ...] | None = None

    def __str__(self) -> str:
        return self.name if self.properties is None else "(" + ", ".join(self.properties) + ")"


class View(NamedTuple):
    """What is known of a node's result."""

    axes: Axes
    reading: Reading
    normalised: bool = False
    weighed: bool = False  # weights have been multiplied by values
    masked: bool = False  # by a padding mask
    ahead: frozenset[tuple[str, str]] = frozenset()  # each sequence read beyond the own token, and where first

    @property
    def factors(self) -> Axis:
        return ax.flat(self.axes)

    @property
    def referent(self) -> str:
        own = ax.tokens(self.factors)
        if any(factor.tangled for factor in own):
            return "no one token"
        if ax.in_pairs(own) and not ax.has(self.axes[-1], TOKEN):
            return f"a pair of tokens of {own[0].sequence} and {own[-1].sequence}"
        rows = ax.tokens(ax.flat(self.axes[:-1]))
        return f"a token of {rows[0].sequence}" if rows else f"all of {own[0].sequence}" if own else "the whole item"


class Semantics:
    """One method for each operation of the format."""

    def __init__(self, system: Architecture, properties: Properties) -> None:
        self.sizes, self.properties = system.sizes, properties
        self.views: dict[str, View] = {}
        self.reshaper = ax.Reshaper()
        self.heads: Counter[tuple[str, ...]] = Counter()
        self.breaches: list[rules.Breach | None] = []  # of the current node
        self.pattern = ""

    def visit(self, node: Node) -> View:
        self.breaches, self.pattern = [], ""
        operands = [self.views[source] for source in node.sources]
        try:
            view: View = getattr(self, node.op)(node, *operands)
            if len(view.axes) > MAX_AXES or sum(map(len, view.axes)) > 2 * MAX_ATOMS:
                raise InputError(
                    f"the result has over {MAX_AXES} axes or {2 * MAX_ATOMS} factors", "Merge fewer sizes."
                )
        except InputError as error:
            raise InputError(f"in `{node.name}`, {error.cause}", error.remedy, node.place) from None
        if len(operands) > 1:
            first = {sequence: where for x in (view, *reversed(operands)) for sequence, where in x.ahead}
            view = view._replace(ahead=frozenset(first.items()))
        self.views[node.name] = view
        return view

    def _literal(self, axis: Axis, count: int, what: str) -> None:
        if ax.size_of(axis) != str(count):
            cause = f"{count} {what} are written out for an axis of size {ax.size_of(axis)}"
            raise InputError(cause, f"Write that size as the number {count}.")

    def _borrowed(self, node: Node, axes: Axes) -> Reading:
        """The interpretation of another node, declared for this one. It fixes the dimension (§5.4)."""
        other = self.views[node.options["read_as"]]
        ours, theirs = ([f for f in ax.flat(own) if FEATURE in f.roles] for own in (axes, other.axes))
        if ax.length(tuple(ours)) != ax.length(tuple(theirs)):
            cause = f"{ax.size_of(tuple(ours))} features cannot be read as {ax.size_of(tuple(theirs))} properties"
            raise InputError(cause, "An interpretation has one property for each feature.")
        return other.reading

    def input(self, node: Node) -> View:
        shape, names = node.options["shape"], node.options.get("properties")
        axes = tuple(
            tuple(Factor.of(atom, atom.role, (node.name, i, j)) for j, atom in enumerate(axis))
            for i, axis in enumerate(shape)
        )
        self.breaches.append(ax.crossed_items(ax.flat(axes)))
        if names is not None:
            self._literal(tuple(f for f in ax.flat(axes) if FEATURE in f.roles), len(names), "properties")
            if "keep" in names:
                raise InputError("only a parameter can have the preserving property", "Name an ordinary property.")
        return View(
            axes, self._borrowed(node, axes) if "read_as" in node.options else Reading(f"P[{node.name}]", names)
        )

    def _read_along(self, node: Node, x: View, axis: Axis) -> frozenset[tuple[str, str]]:
        """A sum along an axis joins its items, and reads its later tokens unless they are blank."""
        self.breaches.append(rules.batch(ax.has(axis, ITEM)))
        with_queries = ax.in_pairs(axis)
        read = {f.sequence: node.name for f in ax.tokens(axis) if with_queries or PAST not in f.marks}
        return frozenset((read | dict(x.ahead)).items()) if read else x.ahead

    def matrix(self, node: Node, x: View) -> View:
        rows, facts = x.axes[:-1], ax.measure(x.axes, len(x.axes) - 1, x.normalised, everywhere=True)
        ahead = self._read_along(node, x, x.axes[-1])
        self.breaches += rules.vector(facts), rules.operation(not any(f.tangled for f in ax.flat(rows)))
        mixes = facts.tokens and not facts.properties and not facts.pairs and ax.has(x.factors, FEATURE)
        columns = tuple(
            tuple(Factor.of(atom, TOKEN if mixes else FEATURE, (node.name, i, j)) for j, atom in enumerate(axis))
            for i, axis in enumerate(node.options["to"])
        )
        axes = ax.summed_out(rows, x.axes[-1]) + columns
        if node.options.get("read_as") == "keep":
            reading = x.reading if mixes else Reading(f"⊕{x.reading.name}"[-60:])
        elif "read_as" in node.options:
            reading = self._borrowed(node, axes)
        else:
            reading = Reading(f"P[{node.name}]", self._written_out(node, x, ax.flat(columns)))
        return View(axes, reading, masked=x.masked and facts.pairs and not facts.tokens, ahead=ahead)

    def _written_out(self, node: Node, x: View, columns: Axis) -> tuple[str, ...] | None:
        """R, from a second-level interpretation Π that the spec gives in full (§5.2)."""
        table = node.options.get("properties")
        if table is None:
            return None
        self._literal(x.axes[-1], len(table), "rows of properties")
        for row in table:
            self._literal(columns, len(row), "properties")
        if x.reading.properties is None and any("keep" in row for row in table):
            return None
        argument = x.reading.properties or ("?",) * len(table)
        if len(argument) != len(table) or ax.has(ax.flat(x.axes[:-1]), FEATURE):
            return None
        algebra = self.properties
        return tuple(algebra.names(algebra.matrix(algebra.ids(argument), algebra.ids(table))))

    def _keeps(self, node: Node) -> bool:
        if node.options.get("read_as", "keep") != "keep":
            raise InputError("a computed parameter brings its own properties", "Write `read_as: keep`, or nothing.")
        return "read_as" in node.options

    def product(self, node: Node, x: View, m: View) -> View:
        if len(x.axes) < 2 or len(m.axes) < 2:
            raise InputError("`product` takes matrices", "Reshape a vector to one row, as in `1 d`.")
        if ax.length(x.axes[-1]) != ax.length(m.axes[-2]):
            cause = f"rows of size {ax.size_of(x.axes[-1])} meet a matrix {ax.layout(m.axes)}"
            raise InputError(cause, "The last axis of the first must be the last but one of the second: transpose?")
        left = ax.measure(x.axes, len(x.axes) - 1, x.normalised, views=x.axes[-2])
        right = ax.measure(m.axes, len(m.axes) - 2, m.normalised, views=m.axes[-1])
        (summed,), mismatch = ax.meet(x.axes[-1:], m.axes[-2:-1])
        ahead = self._read_along(node, x, summed)
        leading, breach = ax.meet(x.axes[:-2], m.axes[:-2])
        axes = (*leading, x.axes[-2], m.axes[-1])
        self.breaches += rules.product(left, right, mismatch is None), breach, ax.crossed_items(ax.flat(axes))
        scores = not (left.tokens or right.tokens) and ax.has(x.axes[-2], TOKEN) and ax.has(m.axes[-1], TOKEN)
        weights, values = (m, x) if right.weights and not left.weights else (x, m)
        attends = left.tokens and right.tokens and left.pairs != right.pairs
        self.breaches.append(rules.ordinary(self._keeps(node) and (scores or attends)))
        if attends:
            self.pattern = "attention"
            self.heads[tuple(sorted(f.size for f in weights.factors if FEATURE in f.roles))] += 1
            keys, own = ax.heads(weights.axes[:-2]), ax.heads(values.axes[:-2])
            self.breaches.append(rules.groups(own <= keys, keys <= own))
        if scores:  # an axis that one side lacks is shared by all its heads
            short = [side.axes[:-2][::-1] + ((),) * len(leading) for side in (x, m)]
            shared = [
                ax.mark(axis, SHARED) if not (a and b) else axis
                for axis, a, b in zip(leading[::-1], *short, strict=False)
            ]
            axes = (*shared[::-1], *axes[-2:])
        if self._keeps(node):
            reading = x.reading if attends else Reading(f"⊕{x.reading.name}"[-60:])
        elif right.tokens and not right.properties and ax.has(values.axes[-1 if values is m else -2], FEATURE):
            reading = values.reading  # P ⊕ … ⊕ P = P (§8.2)
        else:
            reading = Reading(f"A[{node.name}]" if scores else f"P[{node.name}]")
        return View(
            ax.unmark(ax.summed_out(axes, x.axes[-1] + m.axes[-2]), MASKED, *[SHARED] * (not scores)),
            reading,
            ahead=ahead,
        )

    def add(self, node: Node, x: View, v: View) -> View:
        """The result is read as its parameter is (§8.3)."""
        axes, breach = ax.meet(x.axes, v.axes)
        self.breaches.append(breach)
        reading = x.reading if self._keeps(node) else v.reading
        if not self._keeps(node) and ax.heads(axes) != ax.heads(v.axes):  # the parameter is spread over more features
            reading = Reading(f"P[{node.name}]")
        scores = x.normalised and v.normalised and ax.in_pairs(x.factors)
        return View(axes if scores else ax.unmark(axes, NORMALISED), reading, scores, masked=x.masked or v.masked)

    def multiply(self, node: Node, x: View, v: View) -> View:
        view, axes = self.add(node, x, v), ax.meet(x.axes, v.axes)[0]
        if x.normalised == v.normalised:
            return view
        weights = x if x.normalised else v
        weighed = weights.weighed or len(ax.flat(axes)) > len(weights.factors)
        return (
            view._replace(axes=axes, normalised=True, weighed=weighed)
            if weighed or ax.in_pairs(weights.factors)
            else view
        )

    def bias(self, node: Node, x: View) -> View:
        self.breaches.append(rules.constant(ax.has(x.axes[-1], ITEM)))
        return x

    gain = bias

    def position(self, node: Node, x: View) -> View:
        along = ax.find(x.axes, node.options.get("along", -2))
        if along == len(x.axes) - 1:
            raise InputError(
                "positions lie along an axis of rows, not the last", "Name the axis of tokens with `along`."
            )
        self.breaches.append(rules.constant(ax.has(x.axes[along], ITEM)))
        return self.bias(node, x)

    def scale(self, node: Node, x: View) -> View:
        return x

    def mask(self, node: Node, x: View, padding: View | None = None) -> View:
        if padding:
            if node.options:
                raise InputError("a mask is either given or made from positions", "Use two `mask` nodes.")
            axes, breach = ax.meet(x.axes, tuple(ax.mark(axis, MASKED) for axis in padding.axes))
            if [ax.length(axis) for axis in axes] != [ax.length(axis) for axis in x.axes]:
                raise InputError(
                    f"the mask {ax.layout(padding.axes)} is larger than {ax.layout(x.axes)}", "Reshape it."
                )
            self.breaches.append(breach)
            return x._replace(axes=axes, masked=x.masked or ax.has(padding.factors, TOKEN))
        if len(x.axes) < 2:
            raise InputError("a mask by position needs two axes", "Apply it to scores.")
        *leading, queries, keys = x.axes
        same = [f.identity for f in queries] == [f.identity for f in keys] and ax.in_order(keys)
        if not same or node.options.get("offset", 0) > 0:
            return x
        if node.options.get("hide", "later") == "later":
            return x._replace(axes=(*leading, queries, ax.mark(keys, PAST)))
        return x._replace(axes=(*leading, ax.mark(queries, PAST), keys))

    def pool(self, node: Node, x: View) -> View:
        along = ax.find(x.axes, node.options.get("along", -2))
        facts, ahead = ax.measure(x.axes, along, x.normalised), self._read_along(node, x, x.axes[along])
        self.breaches += rules.vector(facts), rules.weighted_sum(x.weighed and facts.tokens and facts.stray, True)
        rest = x.axes[:along] + x.axes[along + 1 :]
        reading = Reading(f"⊕{x.reading.name}"[-60:]) if facts.properties else x.reading
        return View(ax.summed_out(rest, x.axes[along]) or ((),), reading, ahead=ahead)

    def activation(self, node: Node, x: View) -> View:
        to = node.options.get("to", x.axes[-1:])
        self.breaches.append(rules.block([ax.length(axis) for axis in to] == [ax.length(x.axes[-1])]))
        if not self.breaches[-1]:
            return x
        columns = tuple(tuple(Factor.of(atom, FEATURE, (node.name, i)) for atom in axis) for i, axis in enumerate(to))
        return x._replace(axes=x.axes[:-1] + columns, reading=Reading(f"P[{node.name}]"))

    def norm(self, node: Node, x: View) -> View:
        along = ax.find(x.axes, node.options.get("along", -1))
        ahead = self._read_along(node, x, x.axes[along])
        self.breaches.append(rules.vector(ax.measure(x.axes, along, False)))
        return x._replace(axes=ax.unmark(x.axes, NORMALISED), normalised=False, weighed=False, ahead=ahead)

    def normalise(self, node: Node, x: View) -> View:
        view, along = self.norm(node, x), ax.find(x.axes, node.options.get("along", -1))
        self.breaches.append(rules.mask(x.masked and ax.has(x.axes[along], TOKEN), ax.marked(x.axes[along], MASKED)))
        axes = tuple(ax.mark(axis, NORMALISED) if index == along else axis for index, axis in enumerate(view.axes))
        return view._replace(axes=ax.unmark(axes, MASKED), normalised=True, masked=False)

    def _routed(self, node: Node, x: View, axes: Axes) -> View:
        """The interpretation follows the values (§6.2): it is another if the features change their order."""
        before, after = ([f.identity for f in ax.flat(own) if FEATURE in f.roles] for own in (x.axes, axes))
        return x._replace(axes=axes, reading=x.reading if before == after else Reading(f"P[{node.name}]"))

    def transpose(self, node: Node, x: View) -> View:
        first, second = (ax.find(x.axes, wanted) for wanted in node.options.get("axes", (-2, -1)))
        axes = list(x.axes)
        axes[first], axes[second] = axes[second], axes[first]
        return self._routed(node, x, tuple(axes))

    def reshape(self, node: Node, x: View) -> View:
        axes = self.reshaper(x.axes, node.options["to"])
        in_order = not any(len(factor.roles) > 1 for factor in ax.flat(axes) + x.factors)
        return x._replace(axes=axes) if in_order else self._routed(node, x, axes)

    def merge(self, node: Node, x: View) -> View:
        along = ax.find(x.axes, node.options.get("along", -2))
        if along == len(x.axes) - 1:
            raise InputError("the last axis has no next one to merge with", "Name the first of the two with `along`.")
        return x._replace(axes=(*x.axes[:along], x.axes[along] + x.axes[along + 1], *x.axes[along + 2 :]))

    def repeat(self, node: Node, x: View) -> View:
        along = ax.find(x.axes, node.options["along"])
        copies = tuple(Factor(atom.size, frozenset(), node.name) for atom in node.options["copies"])
        axis = x.axes[along] + copies if node.options.get("order", "each") == "each" else copies + x.axes[along]
        return x._replace(axes=(*x.axes[:along], axis, *x.axes[along + 1 :]), reading=Reading(x.reading.name))

    def concat(self, node: Node, *parts: View) -> View:
        along = ax.find(parts[0].axes, node.options.get("along", -1))
        others = [x.axes[:along] + x.axes[along + 1 :] for x in parts]
        if (
            any(len(x.axes) != len(parts[0].axes) for x in parts)
            or len({str(list(map(ax.length, o))) for o in others}) > 1
        ):
            raise InputError("the operands differ on an axis that is not joined", "Give them the same other axes.")
        rest = others[0]
        for other in others[1:]:
            rest, breach = ax.meet(rest, other)
            self.breaches.append(breach)
        joined, readings = [x.axes[along] for x in parts], [x.reading for x in parts]
        roles = frozenset(role for factor in ax.flat(joined) for role in factor.roles) or frozenset([FEATURE])
        alike = len(set(readings)) == 1 and FEATURE not in roles
        roles |= frozenset() if alike else frozenset([FEATURE])
        sizes = [ax.length(axis) for axis in joined]
        identity = (
            JOINED,
            tuple(
                self.reshaper.numbers.setdefault(tuple(f.identity for f in axis), len(self.reshaper.numbers))
                for axis in joined
            ),
        )
        atoms = self._total(sizes)
        axis = tuple(
            Factor(atom, roles, (*identity, part), JOINED * (TOKEN in roles)) for part, atom in enumerate(atoms)
        )
        listed = [name for reading in readings for name in reading.properties or ()]
        in_order = (
            all(reading.properties for reading in readings)
            and roles == {FEATURE}
            and not ax.has(ax.flat(rest), FEATURE)
        )
        reading = readings[0] if alike else Reading(f"P[{node.name}]", tuple(listed) if in_order else None)
        rest = ax.unmark(rest, PAST)
        return View(
            (*rest[:along], axis, *rest[along:]),
            reading,
            normalised=ax.marked(ax.flat(rest), NORMALISED),
            masked=any(x.masked for x in parts),
        )

    def _total(self, sizes: list[list[str]]) -> list[str]:
        """The atoms of a sum of sizes."""
        if all(atom.isdecimal() for size in sizes for atom in size):
            return [atom.size for atom in self.sizes.size(sum(map(self.sizes.count, sizes)), None)]
        if all(size == sizes[0] for size in sizes):
            return [atom.size for atom in self.sizes.size(len(sizes), None)] + sizes[0]
        total = "(" + "+".join(sorted(map(written, sizes))) + ")"
        if len(total) > 200:
            raise InputError("the joined size is too long to write", "Join fewer different sizes.")
        self.sizes.examples[total] = sum(map(self.sizes.count, sizes))
        return [total]
