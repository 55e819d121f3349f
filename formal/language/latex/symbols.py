"""What the commands of LaTeX set on the page. Commands that look alike have one spelling here."""

from formal.language.latex_names import GREEK


def _commands(names: str) -> list[str]:
    return ["\\" + name for name in names.split()]


def _spellings(table: dict[str, str]) -> dict[str, str]:
    return {other: usual for usual, others in table.items() for other in (usual, *others.split())}


LETTERS = {"\\" + name: name for name in (*GREEK, "varrho", "varsigma", "varpi", "varkappa", "hbar", "imath")}
LETTERS |= {f"\\var{name}": name for name in GREEK if name[0].isupper()}
LETTERS |= {f"\\up{name}": name for name in GREEK if name[0].islower()}

SIGNS = _spellings(
    {
        **dict.fromkeys("+/!,;:.&()[]", ""),
        **dict.fromkeys(_commands("{ } \\ sum prod int lim ni cup cap oslash oplus ominus mapsto colon prime"), ""),
        **dict.fromkeys(_commands("lvert rvert lVert rVert lfloor rfloor lceil rceil succ prec notin bmod"), ""),
        **dict.fromkeys(_commands("over choose not subset pm mp propto dagger perp ll gg simeq cong gets"), ""),
        "(": r"\lparen",
        ")": r"\rparen",
        "[": r"\lbrack \llbracket",
        "]": r"\rbrack \rrbracket",
        "\\{": r"\lbrace",
        "\\}": r"\rbrace",
        "\\\\": r"\cr \newline",
        "-": "− –",
        "*": r"\ast \star ∗",
        "/": r"\div \slash ÷",
        "=": r"\equiv \triangleq \coloneqq \coloneq \eqqcolon \doteq \defeq",
        "<": r"\lt",
        ">": r"\gt",
        ":": r"\vcentcolon",
        "|": r"\vert",
        "\\|": r"\Vert ‖",
        "\\mid": "∣",
        "\\parallel": "∥",
        "\\le": r"\leq \leqslant \leqq ≤",
        "\\ge": r"\geq \geqslant \geqq ≥",
        "\\ne": r"\neq ≠",
        "\\approx": "≈",
        "\\succeq": r"\succcurlyeq ⪰",
        "\\preceq": r"\preccurlyeq ⪯",
        "\\in": "∈",
        "\\subseteq": "⊆",
        "\\setminus": r"\backslash \smallsetminus",
        "\\sim": "∼",
        "\\cdot": r"\cdotp \bullet · ⋅",
        "\\times": "×",
        "\\odot": r"\circ ⊙ ∘",
        "\\otimes": "⊗",
        "\\top": r"\intercal ⊤",
        "\\infty": "∞",
        "\\partial": "∂",
        "\\nabla": "∇",
        "\\to": r"\rightarrow \longrightarrow →",
        "\\downarrow": r"\searrow",
        "\\uparrow": r"\nearrow",
        "\\implies": r"\Rightarrow \Longrightarrow ⇒ ⟹",
        "\\iff": r"\Leftrightarrow \Longleftrightarrow ⇔ ⟺",
        "\\land": r"\wedge ∧",
        "\\lor": r"\vee ∨",
        "\\neg": r"\lnot ¬",
        "\\forall": "∀",
        "\\exists": "∃",
        "\\emptyset": r"\varnothing ∅",
        "\\dots": r"\ldots \cdots \dotsc \dotsb \dotsm \vdots \ddots …",
        "\\langle": "⟨",
        "\\rangle": "⟩",
        "\\gets": r"\leftarrow",
    }
)
NAMING = frozenset(_commands("triangleq coloneqq coloneq eqqcolon defeq"))
NEGATED = {"=": "\\ne", "\\in": "\\notin"}

OPERATOR_NAMES = frozenset(
    _commands("exp log ln sin cos tan cot sec csc sinh cosh tanh coth arcsin arccos arctan det min max gcd")
    + _commands("sup inf arg Re Im Pr limsup liminf")
)

_FONTS = {
    "bf": "mathbf boldsymbol bm pmb mathbold mathbfit symbf symbfit bold",
    "rm": "mathrm mathup symup",
    "it": "mathit mathnormal",
    "sf": "mathsf mathtt mathsfit",
    "cal": "mathcal mathscr",
    "bb": "mathbb mathbbm mathds Bbb",
    "frak": "mathfrak",
    "operator": "operatorname operatornamewithlimits",
}
FONTS = {command: font for font, names in _FONTS.items() for command in _commands(names)}
FONT_SWITCHES = {"\\bf": "bf", "\\rm": "rm", "\\it": "it", "\\sf": "sf", "\\tt": "sf", "\\cal": "cal"}
WORD_FONTS = ("rm", "it", "sf", "operator", "text")  # in which a run of letters is one word
TEXTS = frozenset(_commands("text textrm textnormal textup textit textbf textsf texttt textsc mbox hbox emph"))

ACCENTS = {f"\\{name}": name for name in ("tilde", "hat", "bar", "dot", "ddot", "check", "breve", "vec", "underline")}
ACCENTS |= {"\\widetilde": "tilde", "\\widehat": "hat", "\\overline": "bar", "\\widebar": "bar"}

# How far an atom stands from the one before it.
TIGHT, BLANK, THIN, WIDE = range(4)
SPACES = {
    **dict.fromkeys([*_commands(", : ; > thinspace medspace thickspace enspace enskip space"), "\\ ", "~"], THIN),
    **dict.fromkeys(_commands("quad qquad hfill"), WIDE),
}
SIZES = frozenset(
    [*(f"\\{size}{side}" for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r", "m")), "\\middle"]
)
INVISIBLE = frozenset(
    _commands("! / displaystyle textstyle scriptstyle scriptscriptstyle limits nolimits nonumber notag relax")
    + _commands("mathop mathbin mathrel mathord mathopen mathclose mathinner mathpunct mathstrut strut protect")
    + _commands("allowbreak nobreak xspace negthinspace negmedspace negthickspace delimsize hline")
    + _commands("qedhere qed qedsymbol blacksquare checkmark therefore")
    + _commands("bgroup egroup aftergroup boldmath small footnotesize scriptsize tiny normalsize large displaybreak")
)
INVISIBLE_WITH_ARGUMENT = frozenset(_commands("label tag phantom hphantom vphantom vspace noalign footnote"))
KERNS = frozenset(_commands("kern mkern mskip hskip"))

MATRICES = frozenset(("matrix", "pmatrix", "bmatrix", "Bmatrix", "vmatrix", "smallmatrix", "array"))
MATRICES |= {"psmallmatrix", "bsmallmatrix"}
CASES = frozenset(("cases", "dcases"))
LINES = frozenset(("aligned", "alignedat", "split", "gathered", "multlined", "subarray"))

# Words that are prose even when they stand alone in `\text`.
PROSE = frozenset("if for and or where with when whenever otherwise else so hence thus then therefore since by".split())
PROSE |= {"provided", "given", "assuming", "because", "using", "iff", "all", "as", "unless"}
