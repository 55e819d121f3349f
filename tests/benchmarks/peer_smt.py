"""A claim as SMT-LIB for Z3 and cvc5, as someone who knows them would write it.

The project's own bridge is not used: it adds the facts and instances that are formal's methods, and it hides what the
solvers have built in. Here each gets its own exp, sin, π, powers, sets, data types and recursive functions. Roots,
logarithms and inverse functions are given by their defining equations, and finite sums by recursion. The solver is
asked for a point where the assumptions hold and the goal is false or undefined. Claims about arrays are put in entries,
at dimension 2, where only a counterexample counts. On problems with sorts, cvc5 spends half its time on finite models.
"""

import re
from fractions import Fraction

import cvc5
import z3
from peer_claims import Inexpressible, in_entries, peer

from formal.language.build import all_of, build, eq, implies, ite, le, lt
from formal.language.definedness import type_facts
from formal.language.lowering import lower
from formal.language.substitution import canonical, instantiate, rename, unroll
from formal.language.tree import INT, PI, REAL, fresh, num, variables
from formal.symbolic.smt.numbers import constant

_PLAIN = {"not": "not", "and": "and", "or": "or", "implies": "=>", "iff": "=", "mod": "mod"}
_ARITHMETIC = {"add": "+", "sub": "-", "neg": "-", "mul": "*", "div": "/"}
_RELATIONS = {"eq": "=", "lt": "<", "le": "<="}
_SETS = {
    "z3": {"union": "union", "inter": "intersection", "minus": "setminus", "subset": "subset"},
    "cvc5": {op: f"set.{op}" for op in ("union", "inter", "minus", "subset", "card")},
}


def _exp(x):
    return build("exp", x)


_BY_OTHERS = {
    "abs": lambda x: ite(le(0, x), x, -x),
    "sign": lambda x: ite(lt(0, x), 1, ite(lt(x, 0), -1, 0)),
    "min": lambda x, y: ite(le(x, y), x, y),
    "max": lambda x, y: ite(le(x, y), y, x),
    "ceil": lambda x: -build("floor", -x),
    "e": lambda: _exp(1),
    "sinh": lambda x: (_exp(x) - _exp(-x)) / 2,
    "cosh": lambda x: (_exp(x) + _exp(-x)) / 2,
    "tanh": lambda x: (_exp(x) - _exp(-x)) / (_exp(x) + _exp(-x)),
    "tan": lambda x: build("sin", x) / build("cos", x),
    "factorial": lambda n: build("prod", 1, n, (k := fresh("k", INT)), bound=(k,)),
}
_INVERSES = {
    "sqrt": lambda x, y: implies(le(0, x), all_of(le(0, y), eq(y * y, x))),
    "log": lambda x, y: implies(lt(0, x), eq(_exp(y), x)),
    "atan": lambda x, y: all_of(lt(build("abs", y), PI / 2), eq(build("sin", y), x * build("cos", y))),
    "asin": lambda x, y: implies(le(x * x, 1), all_of(le(build("abs", y), PI / 2), eq(build("sin", y), x))),
    "acos": lambda x, y: implies(le(x * x, 1), all_of(le(0, y), le(y, PI), eq(build("cos", y), x))),
}


def _numeral(value, is_int):
    text = str(abs(value)) if is_int else f"(/ {abs(value.numerator)}.0 {value.denominator}.0)"
    return f"(- {text})" if value < 0 else text


class Script:
    def __init__(self, solver):
        self.solver, self.lines, self.names, self.bound = solver, [], {}, set()

    def named(self, key, declaration):
        if key not in self.names:
            self.names[key] = name = f"s{len(self.names)}"
            self.lines.append(declaration(name))
        return self.names[key]

    def sort(self, type):
        if type.kind in ("bool", "int", "real"):
            return type.kind.title()
        if type.kind == "sort":
            return self.named(type, lambda name: f"(declare-sort {name} 0)")
        if type.kind == "set":
            return f"(Set {self.sort(type.parts[0])})"
        if type.kind != "data":
            raise Inexpressible

        def declaration(name):
            def fields(c):
                return "".join(f" ({name}c{c}f{k} {self.sort(part)})" for k, (_, part) in enumerate(type.fields(c)))

            return f"(declare-datatype {name} ({' '.join(f'({name}c{c}{fields(c)})' for c, _ in type.constructors)}))"

        return self.named(type, declaration)

    def parameters(self, xs):
        self.bound.update(xs)
        return " ".join(f"({self.term(x)} {self.sort(x.type)})" for x in xs)

    def require(self, fact):
        """A fact about terms that may mention bound variables holds for all their values."""
        xs = [x for x in variables(fact) if x in self.bound]
        text = self.term(fact)
        self.lines.append(f"(assert (forall ({self.parameters(xs)}) {text}))" if xs else f"(assert {text})")

    def term_as(self, e, type):
        """Whole constants are written as reals, since one integer term keeps a solver from its methods for reals."""
        if (e.type.kind, type.kind) != ("int", "real"):
            return self.term(e)
        value = constant(e)
        return f"(to_real {self.term(e)})" if value is None else _numeral(value, is_int=False)

    def call(self, head, args, types=None):
        texts = map(self.term_as, args, types or [arg.type for arg in args])
        return f"({head} {' '.join(texts)})" if args else head

    def variable(self, x):
        if x in self.bound:
            return self.names.setdefault(x, f"s{len(self.names)}")
        if x not in self.names:
            *domain, result = map(self.sort, x.type.parts if x.type.kind == "function" else [x.type])
            self.named(x, lambda name: f"(declare-fun {name} ({' '.join(domain)}) {result})")
            self.require(type_facts(x))
        return self.names[x]

    def term(self, e):
        op, args = e.op, e.args
        if e.type.kind in ("complex", "array", "law") or any(arg.type.kind == "complex" for arg in args):
            raise Inexpressible
        if op == "var":
            return self.variable(e)
        if op == "num":
            return _numeral(e.data, e.type == INT)
        if op in ("true", "false") or op in _PLAIN:
            return self.call(_PLAIN.get(op, op), args)
        if op in _ARITHMETIC or op in _RELATIONS:
            is_real = any(arg.type.kind == "real" for arg in args) or all(constant(arg) is not None for arg in args)
            type = REAL if op == "div" or (is_real and e.type != INT) else args[0].type
            return self.call((_ARITHMETIC | _RELATIONS)[op], args, [type] * len(args))
        if op == "if":
            return self.call("ite", args, [args[0].type, e.type, e.type])
        if op in _BY_OTHERS:
            return self.term_as(_BY_OTHERS[op](*args), e.type)
        if op in ("floor", "integer"):
            return self.call("to_int", args, [REAL])
        if op in ("forall", "exists"):
            e = rename(e)
            guard = type_facts(e.bound[0])
            body = implies(guard, e.body) if op == "forall" else all_of(guard, e.body)
            return f"({op} ({self.parameters(e.bound)}) {self.term(body)})"
        if op == "defined" and e.body.op == "apply":
            return "true"  # a recursive function that was accepted terminates
        return self.analytic(e) or self.recursive(e) or self.structured(e)

    def analytic(self, e):
        op, args = e.op, e.args
        if op == "pi":
            return "pi" if self.solver == "z3" else "real.pi"
        if op in ("sin", "cos") or (op == "exp" and self.solver == "cvc5"):
            return self.call(op, args, [REAL])
        if op == "exp":
            return f"(^ euler {self.term_as(args[0], REAL)})"
        if op == "pow":
            return self.power(e, *args)
        if op in _INVERSES:
            return self.defined_by(e, lambda y: _INVERSES[op](args[0], y))
        return None

    def defined_by(self, e, definition):
        if e not in self.names:
            xs = [x for x in variables(e) if x in self.bound]
            f = fresh("f", e.type._replace(kind="function", parts=(*(x.type.base for x in xs), REAL)) if xs else REAL)
            self.names[e] = self.term(y := build("apply", f, *xs) if xs else f)
            self.require(definition(y))
        return self.names[e]

    def power(self, e, x, exponent):
        k = exponent.value
        if k is not None and k.denominator == 1 and abs(k) <= 64:
            base, one = self.term_as(x, e.type), self.term_as(num(1), e.type)
            text = f"(let ((b {base})) (* {one} {one}{' b' * abs(int(k))}))"
            return text if k >= 0 else f"(/ 1.0 {text})"
        if k is not None and k.numerator == 1:
            return self.defined_by(e, lambda y: implies(le(0, x), all_of(le(0, y), eq(y**k.denominator, x))))
        if k is not None and k.denominator > 1:
            return self.term((x ** Fraction(1, k.denominator)) ** k.numerator)
        if exponent.type.kind == "int":
            positive = build("prod", 1, build("abs", exponent), x, bound=(fresh("k", INT),))
            return self.term_as(positive if e.type == INT else ite(le(0, exponent), positive, 1 / positive), e.type)
        if self.solver == "z3":
            return self.call("^", [x, exponent], [REAL, REAL])
        return self.term(ite(eq(x, 0), ite(eq(exponent, 0), 1, 0), _exp(exponent * build("log", x))))

    def recursive(self, e):
        if e.op == "apply" and e.args[0].op == "rec" and len(e.args[0].bound) == 1:
            # The solvers are first-order, so each choice of the arguments that are functions gets a definition.
            f, *args = e.args
            fixed = [canonical(arg) for arg in args if arg.type.kind == "function"]
            outer = [x for x in variables(f, *fixed) if x in self.bound]
            formal = [
                arg if part.kind == "function" else fresh("x", part.base)
                for arg, part in zip(args, f.type.parts, strict=False)
            ]
            xs, values = ([it for it in row if it.type.kind != "function"] + outer for row in (formal, args))
            name = self.function(
                (f, *fixed), xs, e.type, lambda _: self.term(lower(unroll(build("apply", f, *formal))))
            )
            return self.call(name, values, [x.type for x in xs])
        if e.op not in ("sum", "prod"):
            return None
        low, high, k, outer = e.args[0], e.args[1], fresh("k", INT), [x for x in variables(e) if x in self.bound]

        def body(name):
            sign, empty = ("+", 0) if e.op == "sum" else ("*", 1)
            step = f"({sign} {self.call(name, [k - 1, *outer])} {self.term(instantiate(e, k))})"
            return f"(ite {self.term(lt(k, low))} {self.term_as(num(empty), e.type)} {step})"

        return self.call(self.function(e, [k, *outer], e.type, body), [high, *outer])

    def function(self, key, xs, type, body):
        return self.named(key, lambda f: f"(define-fun-rec {f} ({self.parameters(xs)}) {self.sort(type)} {body(f)})")

    def structured(self, e):
        op, args = e.op, e.args
        if op == "apply" and args[0].op == "var":
            return self.call(self.variable(args[0]), args[1:], args[0].type.parts)
        if op == "construct":
            return self.call(f"{self.sort(e.type)}c{e.data}", args, [part for _, part in e.type.fields(e.data)])
        if op == "select":
            return self.call(f"{self.sort(args[0].type)}c{e.data[0]}f{e.data[1]}", args)
        if op == "is":
            return self.call(f"(_ is {self.sort(args[0].type)}c{e.data})", args)
        if op == "in":
            return self.call("select", args[::-1]) if self.solver == "z3" else self.call("set.member", args)
        if op == "set":
            is_z3, sort = self.solver == "z3", self.sort(e.type)
            text = f"((as const {sort}) false)" if is_z3 else f"(as set.empty {sort})"
            for element in map(self.term, args):
                text = f"(store {text} {element} true)" if is_z3 else f"(set.insert {element} {text})"
            return text
        if op in _SETS[self.solver]:
            return self.call(_SETS[self.solver][op], args)
        raise Inexpressible


def _ask(problem, solver, solve):
    plain = in_entries(problem) if problem.has_arrays else problem
    script = Script(solver)
    for fact in (*plain.facts, build("not", all_of(plain.defined, plain.statement))):
        script.require(fact)
    answer = solve("\n".join(script.lines))
    return {"sat": "false", "unsat": "proved" if plain is problem else "unknown"}.get(answer, "unknown")


@peer
def ask_z3(problem, seconds):
    def solve(text):
        solver = z3.Solver(ctx=z3.Context())
        solver.set("timeout", int(900 * seconds))
        solver.from_string(text)
        return str(solver.check())

    return _ask(problem, "z3", solve)


@peer
def ask_cvc5(problem, seconds):
    def solve(text):
        saturate, finite = "full-saturate-quant", "finite-model-find"
        modes = [(saturate, 0.03), (finite, 0.43), (saturate, 0.44)] if "declare-sort" in text else [(saturate, 0.9)]
        is_algebraic = not re.search(
            r"Int|to_|forall|exists|sort|data|Set|exp|sin|cos|pi|define|s\d+ \((Real|Bool)", text
        )
        for mode, share in modes:
            solver = cvc5.Solver(cvc5.TermManager())
            solver.setOption("tlimit-per", str(int(1000 * share * seconds) + 1))
            solver.setOption(mode, "true")
            parser = cvc5.InputParser(solver)
            logic = "QF_NRA" if is_algebraic else "ALL"
            parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, f"(set-logic {logic})\n{text}", "claim")
            while not (command := parser.nextCommand()).isNull():
                command.invoke(solver, parser.getSymbolManager())
            if not (answer := solver.checkSat()).isUnknown():
                return str(answer)
        return "unknown"

    return _ask(problem, "cvc5", solve)
