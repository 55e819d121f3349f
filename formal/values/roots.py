"""Solutions of equations that no formula gives: found by Newton's method, and shown to exist by Krawczyk's test."""

from collections.abc import Callable, Sequence

from flint import arb, arb_mat

from formal.values.jets import Jet, split
from formal.values.numbers import new_tag
from formal.values.outcomes import Unknown, Value

System = Callable[[Sequence[Value]], list[Value]]  # as many values as unknowns


def _linearised(f: System, xs: Sequence[Value]) -> tuple[arb_mat, arb_mat]:
    tag = new_tag()
    parts = [split(y, tag) for y in f([Jet(tag, x, {k: 1}) for k, x in enumerate(xs)])]
    jacobian = arb_mat([[arb(slopes.get(k, 0)) for k in range(len(xs))] for _, slopes in parts])
    return arb_mat([[arb(value)] for value, _ in parts]), jacobian


def _identity(n: int) -> arb_mat:
    return arb_mat([[int(i == j) for j in range(n)] for i in range(n)])


def _inverse(jacobian: arb_mat) -> arb_mat:
    try:
        return jacobian.mid().inv().mid()
    except ZeroDivisionError:
        raise Unknown("a singular system of equations") from None


def newton_step(f: System, xs: Sequence[Value]) -> list[arb]:
    """What Newton's method subtracts from `xs`."""
    values, jacobian = _linearised(f, xs)
    return list((_inverse(jacobian) * values).mid().entries())


def box_around_root(f: System, centre: Sequence[Value], share: Value) -> list[arb]:
    """Balls around the rational `centre`, of that share of its size, in which `f` has a zero; or `Unknown`.

    If x - Y f(x) maps the box into its interior, it has a fixed point there, and Y is invertible. The jets show that f
    is smooth on the box, and bound the map by the mean value theorem.
    """
    offsets = [arb(0, arb(share * (abs(x) or 1)).abs_upper()) for x in centre]
    box = [offset + x for offset, x in zip(offsets, centre, strict=True)]
    jacobian = _linearised(f, box)[1]
    y, spread = _inverse(jacobian), arb_mat([[offset] for offset in offsets])
    image = (_identity(len(box)) - y * jacobian) * spread - y * arb_mat([[arb(value)] for value in f(centre)])
    if not all(offset.contains_interior(entry) for offset, entry in zip(offsets, image.entries(), strict=True)):
        raise Unknown("no root is shown to be there")
    return box
