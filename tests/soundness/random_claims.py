"""Random claims: the patterns of laws.txt, filled with random expressions, and most of them slightly broken."""

import re
from pathlib import Path
from random import Random

from formal import InputError
from formal.language.reader import read_text

DECLARATIONS = """
  let n, d: dim
  let m: nat
  let k: int
  let x, y, r: real
  let p: positive
  let z, w: complex
  let u, v: vector(n)
  let o: simplex(n)
  let A, B: matrix(n, n)
  let W: matrix(n, d)
  let S: symmetric(n)
  let P, Q: spd(n)
  let U: orthogonal(n)
  let c: int -> real
  let X, Y: set(int)
"""

# For each kind of expression, its leaves, and its forms, in which a letter in brackets is an expression of that kind.
GRAMMAR = {
    "a": (
        "x; y; r; x; y; p; k; m; 0; 1; 2; -1; 1 / 2",
        "<a> + <a>; <a> - <a>; <a> * <a>; <a> / <p>; <a> / <a>; <a>^2; <a>^3; -<a>; abs(<a>); exp(<a>); log(<p>); "
        "sqrt(<p>); sin(<a>); cos(<a>); max(<a>, <a>); relu(<a>); tr(<A>); dot(<u>, <u>); "
        "if <a> < <a> then <a> else <a>",
    ),
    "p": ("p; p; 1; 2; n; 1 / 2", "<p> + <p>; <p> * <p>; <p> / <p>; exp(<a>); <a>^2 + 1; sqrt(<p>); det(<P>)"),
    "k": ("k; m; n; k; m; 0; 1; 2; -1", "<k> + <k>; <k> - <k>; 2 * <k>; <k> * <k>; -<k>"),
    "z": ("z; w; z; w; I; x + I", "<z> + <z>; <z> * <z>; <a> * <z>; conj(<z>); -<z>"),
    "A": (
        "A; B; A; B; S; P; U; eye(n)",
        "<A> + <A>; <A> * <A>; <A>.T; <a> * <A>; inv(<P>); <u> * <u>.T; diag(<u>); W * W.T; <A> .* <A>; tril(<A>)",
    ),
    "P": ("P; Q; P; Q; eye(n)", "<P> + <P>; <p> * <P>; inv(<P>); <P> + W * W.T; U * <P> * U.T"),
    "u": ("u; v; u; v; o; ones(n)", "<u> + <u>; <u> - <u>; <a> * <u>; <A> * <u>; <u> .* <u>; softmax(<u>); exp(<u>)"),
    "f": (
        "$; $; $; y; 1; 2",
        "<f> + <f>; <f> * <f>; <f>^2; <f>^3; exp(<f>); sin(<f>); cos(<f>); atan(<f>); tanh(<f>); sigmoid(<f>); "
        "1 / (<f>^2 + 1); 1 / <f>; sqrt(<f>); log(<f>); abs(<f>); erf(<f>)",
    ),
    "t": ("c($); c($); $; x; 1", "<t> + <t>; <t> * <t>; <t>^2; 2^$; (-1)^$; 1 / $; c($ + 1); x * <t>"),
}
KINDS = {hole: holes[0] for holes in ("abc", "pq", "kl", "zw", "AB", "PQ", "uv", "fg", "ts") for hole in holes}

# What a slip turns each piece of text into.
SLIPS = {
    r" \+ ": [" - "],
    r" - ": [" + "],
    r" <= ": [" < ", " >= "],
    r" >= ": [" > ", " <= "],
    r" < ": [" <= "],
    r" > ": [" >= ", " != "],
    r"\b0\b": ["1", "-1", "-1e-9"],
    r"(?<![.\d])1\b(?!\.\d)": ["0", "2", "(1 + 1e-9)"],
    r"(?<![.\d])[23]\b(?!\.\d)": ["1", "3", "4"],
    r"\.T\b": [""],
    r"\b(abs|sg|inv|tril)\(": ["("],
    r"\bn\b": ["d", "(n - 1)"],
    r"\bm\b": ["k", "(m + 1)"],
    r"\b[PQSU]\b": ["A", "S", "P"],
    r"\bA\b": ["B", "A.T"],
    r"\b[pxy]\b": ["x", "y", "(-x)"],
    r"\bi\b(?! in|:| ~)": ["1", "(i - 1)"],
    r"\bmax\b": ["min"],
    r" from above": ["", " from below"],
}
WEAKER_TYPES = {
    "spd": "psd",
    "positive": "nonneg",
    "m: nat": "m: int",
    "orthogonal": "invertible",
    "symmetric": "diagonal",
}

# Terms whose closed forms the provers are asked for.
TERMS = [
    "diff(<f>, x)",
    "diff(<f> * <g>, x, 2)",
    "diff(sg(<f>) * <g>, x)",
    "grad(tr(<A> * <B>), A)",
    "grad(dot(<u>, <v>), u)",
    "grad(det(<A>), A)",
    "jacobian(<u>, u)",
    "sum(i in 1..m, <t>)",
    "sum(i in <k>..<l>, <t>)",
    "prod(i in 1..m, <t>)",
    "sum(i in 1..inf, 1 / (<t>^2 + i^2))",
    "integral(h in 0..1, <f:h>)",
    "integral(h in -1..2, <f:h>)",
    "integral(h in 1..inf, <f:h> / h^2)",
    "limit(h -> 0, <f:h> / <g:h>)",
    "limit(h -> 0 from above, <f:h> * <g:h>)",
    "limit(h -> inf, <f:h> / <g:h>)",
    "E(h ~ Normal(<a>, <p>), <f:h>)",
    "E(h ~ Uniform(0, <p>), <f:h>)",
    "E(h ~ Normal(<u>, <P>), dot(h, <A> * h + <v>))",
    "E(i ~ Categorical(o), <t>)",
    "Var(h ~ iid(Bernoulli(1 / 3), n), sum(i in 1..n, h(i) * <t>))",
]


def read_laws():
    text = Path(__file__).with_name("laws.txt").read_text(encoding="utf-8")
    _, *parts = re.split(r"^\[(\w+)\]$", text, flags=re.MULTILINE)
    return {topic: body.strip().splitlines() for topic, body in zip(parts[::2], parts[1::2], strict=True)}


LAWS = read_laws()


def expression(kind, depth, rng):
    form = rng.choice(GRAMMAR[kind][depth > 0].split("; "))
    text = re.sub(r"<(\w)>", lambda hole: expression(hole[1], rng.randrange(depth), rng), form)
    return text if text.isalnum() else f"({text})"


def filled(pattern, rng):
    depths = rng.choice(((0,), (0, 0, 1), (0, 1, 2)))
    fillings = {}

    def fill(hole):
        name, kind = hole[1], KINDS[hole[1]]
        if name not in fillings:
            fillings[name] = expression(kind, rng.choice(depths) + (kind == "f"), rng)
        return fillings[name].replace("$", f"({hole[2]})" if hole[2] else "x" if kind == "f" else "i")

    for _ in range(2):
        pattern = re.sub(r"<(\w)(?::([^<>]*))?>", fill, pattern)
    return pattern


def slipped(text, rng):
    bare = re.sub(r"(?<=<)\w(?=[:>])", "_", text)  # the names of holes must stay
    places = [(found, options) for piece, options in SLIPS.items() for found in re.finditer(piece, bare)]
    if not places:
        return text
    found, options = rng.choice(places)
    return text[: found.start()] + rng.choice(options) + text[found.end() :]


def claim_text(topic, rng):
    definition, _, law = rng.choice(LAWS[topic]).rpartition(" @ ")
    assumptions, _, goal = law.rpartition(" | ")
    assumptions, declarations = assumptions.split(", ") if assumptions else [], DECLARATIONS
    slip = rng.choice(("none", "pattern", "pattern", "text", "assumption", "assumption", "type"))
    if slip == "assumption" and assumptions and rng.random() < 0.6:
        assumptions.pop(rng.randrange(len(assumptions)))
    elif slip == "assumption" and assumptions:
        assumptions = [slipped(", ".join(assumptions), rng)]
    elif slip == "type":
        declarations = declarations.replace(*rng.choice(list(WEAKER_TYPES.items())))
    elif slip in ("pattern", "assumption"):
        goal = slipped(goal, rng)
    lines = [definition, assumptions and "assume " + ", ".join(assumptions), f"show {goal}"]
    *before, goal = filled("\n".join(f"  {line}" for line in lines if line), rng).splitlines()
    return "\n".join(("claim random:" + declarations, *before, slipped(goal, rng) if slip == "text" else goal))


def _read(make, rng):
    """Slips also make syntax and shape errors, which are of no use here."""
    while True:
        text = make(rng)
        try:
            (claim,) = read_text(text)
        except InputError:
            continue
        if not claim.error:
            return text, claim


def random_claim(topic, seed):
    """Its text, and the claim."""
    return _read(lambda rng: claim_text(topic, rng), Random(f"{topic} {seed}"))


def random_term(seed):
    """The text of a claim that derives a random term, and the claim."""
    return _read(lambda rng: f"claim random:{DECLARATIONS}  derive {filled(rng.choice(TERMS), rng)}", Random(seed))
