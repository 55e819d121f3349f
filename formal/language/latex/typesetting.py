"""Expanded tokens to the row of atoms that a reader of the page would see."""

import re
from dataclasses import replace

from formal.language.latex import symbols
from formal.language.latex.atoms import CONNECTIVES, RELATIONS, SUMS, Atom, Row, has, only
from formal.language.latex.brackets import MAX_NESTING, paired, too_deep
from formal.language.latex.macros import Macros, expand
from formal.language.latex.symbols import BLANK, THIN, TIGHT, WIDE
from formal.language.latex.tokens import Stream, Token, Tokens, spelt
from formal.language.latex_names import letter_name
from formal.runtime.errors import InputError, did_you_mean

_SIDED = {"|": "vert", "\\|": "Vert", "<": "angle", ">": "angle"}
_WORD = re.compile(r"[^\W\d]\w*")
_BRACES = ("\\underbrace", "\\overbrace", "\\underbracket", "\\overbracket")
_BETWEEN_TERMS = RELATIONS | CONNECTIVES | {"+", "&", "\\\\", ",", ".", "(", ")", "[", "]"}


def typeset(tokens: Tokens, macros: Macros) -> Row:
    return _Line(_sided(expand(tokens, macros)), "", 0).row()


def _sided(tokens: list[Token]) -> list[Token]:
    """The tokens without `\\left`, `\\big` and their like, but with the side that these give to a bar."""
    found: list[Token] = []
    lefts: list[int] = []
    stream = Stream(tokens)
    for token in stream:
        command = token.text.replace("\\mleft", "\\left").replace("\\mright", "\\right")
        if command not in ("\\left", "\\right") and command not in symbols.SIZES:
            found.append(token)
            continue
        inner = stream.argument(token)
        bracket = symbols.SIGNS.get(spelt(inner), spelt(inner))
        side = {"\\left": "l", "\\right": "r"}.get(command, command[-1])
        text = f"\\{side}{_SIDED[bracket]}" if side in "lr" and bracket in _SIDED else bracket
        if command == "\\left":
            lefts.append(len(found))
        elif command == "\\right" and lefts:
            start = lefts.pop()
            if text == "\\rvert" and found[start].text == "\\relax":
                found[start], text = found[start]._replace(text="\\left."), "\\right|"
        found.append(token._replace(text="\\relax" if text in (".", "") else text, is_primitive=bracket == "|"))
    return found


class _Line:
    """Sets the tokens of one group."""

    def __init__(self, tokens: Tokens, font: str, depth: int) -> None:
        if depth > MAX_NESTING and tokens:
            raise too_deep(tokens[0].place)
        self.stream, self.font, self.depth = Stream(tokens), font, depth
        self.atoms: list[Atom] = []
        self.gap = TIGHT
        self.grouped: list[Atom] = []  # the atoms of the group that has just ended
        for token in self.stream:
            self.gap = max(self.gap, BLANK if token.is_spaced else TIGHT)
            self._set(token)
        self.atoms = _joined(self.atoms, self.font)

    def row(self) -> Row:
        row = paired(self.atoms)
        for k, atom in enumerate(row):
            if atom.sign in ("\\over", "\\choose"):
                name = "\\frac" if atom.sign == "\\over" else "\\binom"
                return (Atom("command", name, atom.place, (row[:k], row[k + 1 :])),)
        return row

    def _inner(self, tokens: Tokens, font: str = "") -> "_Line":
        return _Line(tokens, font or self.font, self.depth + 1)

    def _argument(self, command: Token, font: str = "") -> "_Line":
        """As in TeX, a script may be a command with its own argument, as in `x^\\mathsf{T}`."""
        while self.stream.accept("\\!", "\\relax"):
            pass
        is_braced = self.stream.sees("{")
        tokens = self.stream.argument(command)
        first = "" if is_braced else tokens[0].text
        takes_one = first in symbols.FONTS or first in symbols.TEXTS or first in symbols.ACCENTS or first == "\\sqrt"
        for _ in range(2 if first == "\\frac" else takes_one):
            tokens += [command._replace(text="{"), *self.stream.argument(tokens[0]), command._replace(text="}")]
        return self._inner(tokens, font)

    def _add(self, *atoms: Atom) -> None:
        if atoms:
            self.atoms += [replace(atoms[0], gap=max(self.gap, atoms[0].gap)), *atoms[1:]]
            self.gap, self.grouped = TIGHT, []

    def _new(self, kind: str, text: str, token: Token, *args: Row, font: str = "") -> None:
        self._add(
            Atom(kind, text, token.place, args, font=font or self.font * (kind in ("letter", "number")), gap=TIGHT)
        )

    def _splice(self, line: "_Line") -> None:
        """Braces do not show, so they group nothing."""
        atoms = list(line.row()) if has(tuple(line.atoms), ("\\over", "\\choose")) else line.atoms
        self._add(*atoms)
        self.gap, self.grouped = max(self.gap, line.gap), atoms

    def _set(self, token: Token) -> None:
        text = token.text
        if text in ("^", "_", "'", "′"):
            self._script(token)
        elif text == "{":
            tokens = self.stream.until("}", token)
            if not (spelt(tokens) == "," and self.atoms and self.atoms[-1].kind == "number" and self._thousands()):
                self._splice(self._inner(tokens))
        elif text in symbols.SIGNS or text in ("\\left.", "\\right|"):
            self._sign(token)
        elif text in "0123456789":
            self._new("number", text, token)
        elif name := symbols.LETTERS.get(text) or (len(text) == 1 and letter_name(text)):
            self._new("letter", name, token)
        elif text in symbols.OPERATOR_NAMES:
            self._new("word", text[1:], token, font="operator")
        elif not (self._skip(token) or self._style(token) or self._construct(token)):
            raise _unknown(token)

    def _thousands(self) -> bool:
        """Whether exactly three digits follow, as in `1{,}000`."""
        digits = [digit for _ in range(4) if (digit := self.stream.accept(*"0123456789"))]
        self.stream.push(digits)
        return len(digits) == 3

    def _sign(self, token: Token) -> None:
        text, last = symbols.SIGNS.get(token.text, token.text), self.atoms[-1].sign if self.atoms else ""
        if text == "\\\\":
            self.stream.accept("*")
            following = self.stream.peek()
            if following and not following.is_spaced:
                self.stream.optional()
        if (last, text) in ((":", "="), ("=", ":")):
            self.atoms[-1] = replace(self.atoms[-1], text="=", font="naming")
        elif last == "\\not" and text in symbols.NEGATED:
            self.atoms[-1] = replace(self.atoms[-1], text=symbols.NEGATED[text])
        elif token.text in symbols.NAMING:
            self._new("sign", text, token, font="naming")
        else:
            self._new("sign", text, token, font="bar" if text == "|" or token.is_primitive else "")

    def _script(self, token: Token) -> None:
        is_prime = token.text in "'′"
        script = (Atom("sign", "\\prime", token.place),) if is_prime else self._argument(token).row()
        if not script:
            return
        if not self.atoms:
            raise InputError(f"`{token.text}` has nothing before it", "Put it after a symbol.", token.place)
        if len(self.grouped) > 1 and not _is_one_factor(paired(self.grouped)):
            cause = "this script is on a group whose braces do not show, so it has two readings"
            raise InputError(cause, "Put brackets around what it belongs to.", token.place)
        base, self.grouped = self.atoms[-1], []
        if token.text == "_":
            twice = base.sub and base.kind != "sign"
            base = replace(Atom("fence", "{", base.place, ((base,),)) if twice else base, sub=script)
        elif all(it.sign == "\\prime" for it in base.sup):
            base = replace(base, sup=base.sup + script)
        else:
            base = replace(base, sup=(*base.sup, Atom("sign", "^", token.place), *script))
        self.atoms[-1], self.gap = base, TIGHT

    def _skip(self, token: Token) -> bool:
        text = token.text
        if text == "\\," and self.atoms and self.atoms[-1].kind == "number" and self._thousands():
            self.gap = TIGHT
        elif text in symbols.SPACES:
            self.gap = max(self.gap, symbols.SPACES[text])
        elif text in symbols.INVISIBLE_WITH_ARGUMENT or text in ("\\hspace", "\\mspace"):
            self.stream.accept("*")
            width = re.fullmatch(r"([\d.]+) ?(em|cm|in|mm|pt)", self.stream.word(token))
            if width and text == "\\hspace":
                self.gap = max(self.gap, WIDE if width[2] in ("em", "cm", "in") or len(width[1]) > 1 else THIN)
        elif text in ("\\triangleright", "\\rhd"):  # it may start a remark
            while self.stream.accept(*symbols.SPACES):
                pass
            return self.stream.sees(*symbols.TEXTS)
        elif text in ("\\eqno", "\\leqno"):
            list(self.stream)
        elif text in symbols.KERNS:
            while self.stream.accept(*"+-.0123456789"):
                pass
            self.stream.take(token), self.stream.take(token)
        else:
            return text in symbols.INVISIBLE
        return True

    def _style(self, token: Token) -> bool:
        text = token.text
        if text in symbols.FONT_SWITCHES:
            self.font = symbols.FONT_SWITCHES[text]
        elif text in symbols.FONTS:
            self.stream.accept("*")
            self._splice(self._argument(token, symbols.FONTS[text]))
            if symbols.FONTS[text] == "bf" and all(it.kind == "letter" for it in self.grouped):
                self.grouped = []  # `\mathbf{xx}^T` is only a short way to set both letters in bold
        elif text in symbols.TEXTS:
            self._text(token, self.stream.argument(token))
        elif text == "\\@box":  # it holds text, in which a formula has its dollar signs again
            tokens = self.stream.argument(token)
            self._splice(
                self._inner(tokens[1:-1] if len(tokens) > 1 and tokens[0].text == tokens[-1].text == "$" else tokens)
            )
        elif text in ("\\intertext", "\\shortintertext"):
            self.stream.argument(token)
            self._new("sign", "\\\\", token)
        elif text in symbols.ACCENTS:
            row, accent = self._argument(token).row(), symbols.ACCENTS[text]
            if len(row) == 1 and row[0].is_name and (text != "\\overline" or not row[0].sup):
                self._add(replace(row[0], accents=(*row[0].accents, accent)))
            elif accent == "vec" and only(row) in ("0", "1"):
                self._add(replace(row[0], font="bf"))
            else:
                self._new("command", "\\" + accent, token, row)
        elif text == "\\_" and self.font in symbols.WORD_FONTS:
            self._new("letter", "_", token)
        else:
            return False
        return True

    def _text(self, command: Token, tokens: list[Token]) -> None:
        """Prose, with mathematics between dollar signs; or one word, which is a name."""
        runs: list[list[Token]] = [[]]
        for token in tokens:
            runs.append([]) if token.text in ("$", "\\(", "\\)") else runs[-1].append(token)
        for k, run in enumerate(runs):
            if k % 2:
                self._add(*self._inner(run).atoms)
                continue
            shown = (" " if it.text in symbols.SPACES else " " * it.is_spaced + it.text for it in run)
            words = " ".join(re.sub(r"\\[a-zA-Z]+|[{}\\]", "", "".join(shown)).split())
            font = "bf" if command.text == "\\textbf" else "text"
            if words in (",", ".", ";") or words.isdecimal():
                self._add(*self._inner([it for it in run if it.text in words], font).atoms)
            elif _WORD.fullmatch(words) and words not in symbols.PROSE and len(runs) == 1:
                self._new("word" if len(words) > 1 else "letter", words, command, font=font)
            elif words:
                self._new("prose", words, command)

    def _construct(self, token: Token) -> bool:
        text = token.text
        if text in ("\\frac", "\\binom"):
            self._new("command", text, token, self._argument(token).row(), self._argument(token).row())
        elif text == "\\sqrt":
            degree = self._inner(self.stream.optional() or []).row()
            self._new("command", text, token, self._argument(token).row(), degree)
        elif text in ("\\overset", "\\stackrel", "\\underset"):
            self._stacked(token)
        elif text in _BRACES:
            self._braced(token)
        elif text == "\\begin":
            self._environment(token)
        else:
            return False
        return True

    def _stacked(self, token: Token) -> None:
        """What stands over or under a relation is a remark. On an operator it is a limit."""
        remark, line = self.stream.argument(token), self._argument(token)
        self._splice(line)
        if not (len(line.atoms) == 1 and line.atoms[0].sign in RELATIONS | CONNECTIVES):
            mark = token._replace(text="_" if token.text == "\\underset" else "^")
            self.stream.push([mark, token._replace(text="{"), *remark, token._replace(text="}")])

    def _braced(self, token: Token) -> None:
        line, before = self._argument(token), self.atoms[-1].sign if self.atoms else "="
        if self.stream.accept("_" if "under" in token.text else "^"):
            if self.stream.take(token).text == "{":
                self.stream.until("}", token)
            elif self.stream.sees("{"):
                self.stream.argument(token)
        while self.stream.accept(*symbols.SPACES, "\\nonumber", "\\notag"):
            pass
        after = self.stream.peek()
        is_last = not after or (symbols.SIGNS.get(after.text) in _BETWEEN_TERMS | {"-"} and after.text not in "([")
        is_alone = is_last and before in _BETWEEN_TERMS and before not in ")]"
        if has(line.row()[1:], SUMS) and not (is_alone or (after and after.text == "\\label")):
            cause = f"`{token.text}` holds a sum without brackets, which has two readings here"
            raise InputError(cause, "Put brackets around the sum.", token.place)
        self._splice(line)

    def _environment(self, token: Token) -> None:
        name = self.stream.word(token)
        kind = name.rstrip("*")
        if kind not in symbols.MATRICES | symbols.CASES | symbols.LINES:
            raise InputError(f"the environment `{name}` is not known", "Write the formula without it.", token.place)
        position = self.stream.optional() if kind in symbols.LINES or kind == "array" or name != kind else None
        if position is not None and spelt(position) not in tuple("tbclr"):
            self.stream.push([token._replace(text="["), *position, token._replace(text="]")])
        if kind in ("array", "alignedat", "subarray"):
            self.stream.argument(token)
        body, depth = list[Token](), 1
        for inner in self.stream:
            depth += (inner.text == "\\begin") - (inner.text == "\\end")
            if not depth and self.stream.word(inner) == name:
                self._new("grid", kind, token, self._inner(body).row())
                return
            body.append(inner)
        raise InputError(f"this `{name}` is never closed", f"Add its `\\end{{{name}}}`.", token.place)


def _is_one_factor(row: Row) -> bool:
    return len(row) == 1 or (len(row) == 2 and row[0].is_name and row[1].fence == "(")


def _joined(atoms: list[Atom], font: str) -> list[Atom]:
    """Digits make numbers, and letters in an upright font make words."""
    found: list[Atom] = []
    for k, atom in enumerate(atoms):
        last = found[-1] if found and found[-1].is_plain else None
        following = atoms[k + 1] if k + 1 < len(atoms) else None
        if atom.sign == "." and following and following.kind == "number" and following.gap == TIGHT:
            atom = replace(atom, kind="number", font=following.font)
        if last and last.font == atom.font and not atom.accents and _continues(last, atom, font):
            kind = "number" if last.kind == "number" else "word"
            found[-1] = replace(last, kind=kind, text=last.text + atom.text, sub=atom.sub, sup=atom.sup)
        else:
            found.append(atom)
    return found


def _continues(last: Atom, atom: Atom, font: str) -> bool:
    if last.kind == "number":
        is_digit = atom.kind == "number" and atom.gap < THIN and last.font == font
        return is_digit and not ("." in last.text and "." in atom.text)
    if last.font == "operator" and (last.text, atom.text) in (("arg", "min"), ("arg", "max")):
        return True
    is_letter = atom.kind in ("letter", "number") and len(atom.text) == 1
    return (
        last.is_name
        and is_letter
        and last.font == font
        and font in symbols.WORD_FONTS
        and (atom.gap < THIN or font == "operator")
    )


def _unknown(token: Token) -> InputError:
    if token.text == "}":
        return InputError("this `}` closes nothing", "Check that the braces pair up.", token.place)
    if token.text[0] != "\\" or token.text == "\\end":
        return InputError(f"`{token.text}` cannot stand in a formula", "Leave it out.", token.place)
    known = [*symbols.SIGNS, *symbols.LETTERS, *symbols.OPERATOR_NAMES, *symbols.FONTS, "\\frac", "\\sqrt"]
    remedy = f"{did_you_mean(token.text, known)} If it is a macro, define it with `\\newcommand` before this line."
    return InputError(f"the command `{token.text}` is not known", remedy.strip(), token.place)
