"""Seeded random expressions of every type, as text of the claim language, and the scope in which a tree reads back."""

import random

from formal.language.scope import DataFunction, Scope
from formal.language.tree import subterms

DECLARATIONS = """
let m, n, T: dim
let k, N: nat
let j: int
let a, b, d, theta, x1, mu_A, c_tilde, loss, w_1, Ω: real
let s: positive
let z: complex
let x, y, eps_hat: vector(n)
let u: vector(m)
let p: simplex(n)
let A, E: matrix(n, n)
let P: spd(n)
let X: matrix(m, n)
let S, U: set(int)
let q: bool
let f: real -> real
let c: nat -> real
let v: nat -> vector(n)
let w: (nat, nat) -> real
let energy: vector(n) -> real
sort Thing
let thing: Thing
let likes: (Thing, Thing) -> bool
data Shape = dot_ | ring(radius: real)
let shape: Shape
def h(t: real, r: real) = t * r + 1
def g = a + b
def fact(i: nat): nat = if i = 0 then 1 else i * fact(i - 1)
"""

# For each kind of expression, its leaves and its forms. In a form, <kind> is a part, and <kind name> binds a name.
GRAMMAR = {
    "int": (
        "0|1|2|12|-3|k|N|j|n|T",
        "<int> + <int>|<int> - <int>|<int> * <int>|-<int>|mod(<int>, <int>)|gcd(<int>, <int>)|factorial(<int>)"
        "|binomial(<int>, <int>)|floor(<real>)|ceil(<real>)|sign(<real>)|card(<set>)|rank(<square>)"
        "|fact(<int>)|factorial(s)",
    ),
    "index": ("1|2|k|j|n", "<index> + <index>|2 * <index>|<int>"),
    "real": (
        "a|b|d|s|theta|x1|mu_A|c_tilde|loss|w_1|Ω|g|pi|e|1/2|-2/3|0.25|1e-3|2|10|k",
        "<real> + <real>|<real> - <real>|<real> * <real>|<real> / <real>|<real>^<real>|<real>^2|<real>^-1|-<real>"
        "|<real> * <real> * <real>|<real> + <real> * <real>|<int>|sqrt(<real>)|exp(<real>)|log(<real>)|sin(<real>)"
        "|cos(<real>)|tan(<real>)|asin(<real>)|acos(<real>)|atan(<real>)|sinh(<real>)|cosh(<real>)|tanh(<real>)"
        "|asinh(<real>)|acosh(<real>)|atanh(<real>)|erf(<real>)|gamma(<real>)|abs(<real>)|min(<real>, <real>)"
        "|max(<real>, <real>)|log(<real>, <real>)|sigmoid(<real>)|softplus(<real>)|relu(<real>)|clip(<real>, 0, <real>)"
        "|re(<complex>)|im(<complex>)|abs(<complex>)|f(<real>)|h(<real>, <real>)|c(<index>)|w(<index>, <index>)"
        "|energy(<vector>)|<vector>[<index>]|<square>[<index>, <index>]|det(<square>)|tr(<square>)|norm(<vector>)"
        "|norm(<square>)|norm(<square>, 2)|norm(<vector>, 1)|norm(<vector>, inf)|dot(<vector>, <vector>)"
        "|<vector>.T * <vector>|<vector>.T * <square> * <vector>|sum(<vector>)|mean(<square>)|max(<vector>)"
        "|min(<vector>)|logsumexp(<vector>)|if <bool> then <real> else <real>|sg(<real>)|radius(shape)"
        "|sum(i in <int>..<int>, <real i>)|prod(k in 1..<int>, <real k>)|max(i in 1..n, <real i>)"
        "|min(i in 1..n, <real i>)|sum(i in 0..inf, <real i>)|prod(i in 1..inf, <real i>)|sum(i in <set>, <real i>)"
        "|prod(i in <set>, <real i>)|sum(B subset <set>, card(B) * <real>)|prod(B subset <set>, <real>)"
        "|integral(t in <real>..<real>, <real t>)|integral(a in -inf..inf, <real a>)|integral(r: vector(n), energy(r))"
        "|limit(t -> <real>, <real t>)|limit(t -> 0 from above, <real t>)|limit(l -> inf, <real l>)"
        "|limit(t -> <real> from below, <real t>)|limit(i: nat -> inf, <real i>)|diff(<real a>, a)|diff(<real s>, s, 2)"
        "|E(t ~ <law>, <real t>)|Var(t ~ <law>, <real t>)|E(r ~ iid(<law>, n), r(1) * <real>)|pdf(<law>, <real>)"
        "|KL(Normal(a, s), Normal(<real>, 1))|entropy(<law>)|fun(t: real, <real t>)(<real>)|det([[a, <real>], [1, b]])",
    ),
    "complex": ("z|I", "<complex> * <real>|<real> + <complex>|conj(<complex>)|exp(<complex>)|complex(<real>)"),
    "vector": (
        "x|y|p|eps_hat|ones(n)|zeros(n)",
        "<vector> + <vector>|<vector> - <vector>|-<vector>|<real> * <vector>|<vector> * <real>|<vector> / <real>"
        "|<square> * <vector>|X.T * u|<vector> .* <vector>|<vector> ./ <vector>|<vector> .+ <real>|<real> .- <vector>"
        "|<vector> .+ <vector>|<vector> .^ <real>|exp(<vector>)|abs(<vector>)|max(<vector>, 0)|f.(<vector>)|v(<index>)"
        "|softmax(<vector>)|softmax(<vector>, <vector>)|cumsum(<vector>)|cumprod(<vector>)|<square>[:, <index>]"
        "|vector(i in 1..n, <real i>)|grad(<real> * energy(x), x)|logsumexp(<square>)|sum(i in 1..m, <vector i>)"
        "|if <bool> then <vector> else <vector>|[<vector>, u][1..n]|vec(<square>)[2..n + 1]|diff(a * <vector>, a)",
    ),
    "square": (
        "A|E|P|eye(n)|ones(n, n)",
        "<square> + <square>|<square> * <square>|<real> * <square>|<square>.T|inv(<square>)|<square>^<int>|<square>^-1"
        "|<vector> * <vector>.T|X.T * X|diag(<vector>)|expm(<square>)|sqrtm(<square>)|exp.(<square>)|tril(<square>)"
        "|<square> .* <square>|softmax(<square>)|matrix(i in 1..n, l in 1..n, <real i>)|jacobian(<vector>, x)"
        "|hessian(<real> * energy(x), x)|grad(<real> * tr(A), A)|kron(<square>, A)[1..n, 1..n]"
        "|[[<square>, X.T], [X, eye(m)]][1..n, 1..n]|Var(r ~ Normal(<vector>, P), r)",
    ),
    "set": ("S|U|{1, 2}|{k}", "union(<set>, <set>)|inter(<set>, <set>)|minus(<set>, <set>)|{<int>}|union({}, <set>)"),
    "law": ("Normal(0, 1)|Bernoulli(1/2)", "Normal(<real>, <real>)|Uniform(<real>, <real>)|Categorical(<vector>)"),
    "bool": (
        "q|true|false|likes(thing, thing)|is_ring(shape)|shape = dot_|convex(f)|continuous(f)|minimises(x, energy)",
        "<real> = <real>|<real> != <real>|<real> < <real>|<real> <= <real> < <real>|<real> > <real>|<real> >= <real>"
        "|<vector> = <vector>|<square> = <square>|<vector> >= <real>|<real> ~= 0.70|not <bool>|<bool> and <bool>"
        "|<bool> or <bool> or <bool>|<bool> => <bool>|<bool> <=> <bool>"
        "|forall t: real. <bool t>|exists i: nat. <bool i>"
        "|forall o: Thing, r: spd(n). likes(o, thing) => <bool>|forall F: real -> real. F(a) = <real>|<int> in <set>"
        "|<set> subset <set>|<set> = <set>|divides(<int>, <int>)|is_psd(<square>)|is_spd(<square>)|defined(<real>)"
        "|shape = ring(<real>)|strongly_convex(energy, <real>)|lipschitz_gradient(energy, <real>)"
        "|limit(t -> inf, <real t>) = inf|f = fun(t: real, 1/2 * <real t>)",
    ),
}
KINDS = ("real", "real", "bool", "vector", "square")


def random_text(rng: random.Random, kind, depth, bound=()):
    leaves, forms = (part.split("|") for part in GRAMMAR[kind])
    if depth <= 0 or rng.random() < 0.15:
        return rng.choice([*leaves, *bound * 8] if kind == "real" else leaves)
    return filled(rng, rng.choice(forms), depth - 1, bound)


def filled(rng, form, depth, bound=()):
    text = ""
    while (start := _hole(form)) >= 0:
        end = form.index(">", start)
        inner, *names = form[start + 1 : end].split()
        text, form = f"{text}{form[:start]}({random_text(rng, inner, depth, (*bound, *names))})", form[end + 1 :]
    return text + form


def _hole(form):
    return min((at for kind in GRAMMAR if (at := form.find("<" + kind)) >= 0), default=-1)


def scope_of(e):
    """A scope that declares the names in `e`, and no others."""
    scope = Scope()

    def declare(type):
        if type.name and type.name not in scope.names:
            scope.names[type.name] = type
            for constructor, fields in type.constructors:
                scope.names[f"is_{constructor}"] = DataFunction("is", type, constructor)
                if fields:
                    scope.names[constructor] = DataFunction("construct", type, constructor)
                for position, (selector, _) in enumerate(fields):
                    scope.names[selector] = DataFunction("select", type, constructor, position)
        for part in type.parts:
            declare(part)

    for term in reversed(list(_outside_definitions(e))):
        if term.op == "def" or (term.op == "construct" and not term.args):
            scope.names[term.name] = term
    for term in subterms(e):
        for typed in (term, *term.bound):
            declare(typed.type)
    scope.names.update({x.name: x for x in e.free})
    return scope


def _outside_definitions(e):
    yield e
    for arg in () if e.op == "def" else e.args:
        yield from _outside_definitions(arg)
