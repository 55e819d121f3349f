"""The search for a cover by cones: which variables to sort next."""

from itertools import combinations

from flint import fmpq

from formal.kernel.certificates.cones import Cone, ConeCover, Move, Signs, orthant
from formal.kernel.certificates.radicals import Polynomial
from formal.language.tree import Expr

_DEEPEST = 60
_MOST_SORTED = 5  # without symmetry, sorting n variables makes n! cones
Corners = list[list[int]]  # the edges of a cone, as vectors in the orthant


def cover(formula: Expr, variables: tuple[Expr, ...], sort_first: bool = True) -> ConeCover | None:
    """Runs until it succeeds, meets a point where the formula fails, or goes too deep."""
    whole, signs = orthant(formula, variables)
    count = whole.polynomials[0].context().nvars()
    moves: list[Move] = []
    waiting = [(whole, [[int(i == j) for j in range(count)] for i in range(count)], 0)]
    while waiting:
        cone, corners, depth = waiting.pop()
        if cone.meets(signs):
            moves.append(())
            continue
        target = _target(cone, signs, [fmpq(64 + k * k, 64 * sum(corner)) for k, corner in enumerate(corners)])
        if target is None or depth > _DEEPEST or count < 2:
            return None
        first = (
            not depth
            and sort_first
            and len(variables) > 2
            and (len(variables) <= _MOST_SORTED or _is_symmetric(cone, len(variables)))
        )
        move = tuple(range(len(variables))) if first else _edge(target, corners)
        moves.append(move)
        children = cone.sorted_by(move)
        waiting += [(child, _corners(corners, move, k), depth + 1) for k, child in enumerate(children)]
    return ConeCover(formula, variables, tuple(moves))


def _is_symmetric(cone: Cone, count: int) -> bool:
    return all(cone.renamed({i: i + 1, i + 1: i}) == cone for i in range(count - 1))


def _corners(corners: Corners, move: Move, child: int) -> Corners:
    """Those of a cone after a move. Of a first sort only their distances matter, which are the same in each order."""
    order = move[::-1] if child and len(move) == 2 else move
    found = list(corners)
    for k, place in enumerate(move):
        found[place] = [sum(column) for column in zip(*(corners[i] for i in order[: k + 1]), strict=True)]
    return found


def _target(cone: Cone, signs: Signs, centre: list[fmpq]) -> Polynomial | None:
    """A polynomial that is positive at the centre but not plainly so, or None if the formula fails at the centre."""

    def true(part: Signs) -> bool:
        if part.op in ("and", "or"):
            return (all if part.op == "and" else any)(map(true, part.parts))
        value = cone.polynomials[part.place](*centre)
        return bool(value > 0 or (part.op == "le" and value == 0))

    if not true(signs):
        return None
    while signs.op in ("and", "or"):
        signs = next(part for part in reversed(signs.parts) if true(part) and not cone.meets(part))
    return cone.polynomials[signs.place]


def _edge(p: Polynomial, corners: Corners) -> Move:
    """The edge to cut. Near a corner where p is 0 its terms of least order decide, and only cuts across help them."""
    terms = [(tuple(map(int, m)), c < 0) for m, c in p.terms()]
    degree, places = sum(terms[0][0]), list(range(len(corners)))
    points = [[x / sum(corner) for x in corner] for corner in corners]

    def length(edge: tuple[int, int]) -> float:
        return sum((x - y) ** 2 for x, y in zip(points[edge[0]], points[edge[1]], strict=True))

    while len(places) > 2:
        for i in places:
            highest = max(m[i] for m, _ in terms)
            initial = [(m, negative) for m, negative in terms if m[i] == highest]
            if highest < degree and any(negative for _, negative in initial):
                terms, degree = initial, degree - highest
                places.remove(i)
                break
        else:
            break
    doubtful = {edge for m, negative in terms if negative for edge in combinations([i for i in places if m[i]], 2)}
    return max(sorted(doubtful) or combinations(places, 2), key=length)
