"""Names as a paper sets them: `mu_A` is `\\mu_{A}`, and `c_tilde` is `\\tilde{c}`."""

import re
import unicodedata
from functools import lru_cache

GREEK = frozenset(
    (
        *("alpha", "beta", "gamma", "delta", "epsilon", "varepsilon", "zeta", "eta", "theta", "vartheta", "iota"),
        *("kappa", "lambda", "mu", "nu", "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "varphi", "chi", "psi"),
        *("omega", "Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega", "ell"),
    )
)
COUNTERS = frozenset("ijklmnKMNT")  # letters that stand for integers, unless they are declared
ACCENTS = ("tilde", "hat", "bar", "dot", "ddot", "check")


def letter_name(character: str) -> str:
    """The name of a Latin letter, which is itself, or of a Greek one, which is spelt out; else ""."""
    if character.isascii():
        return character if character.isalpha() else ""
    found = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, ""))
    spelt = found[2].lower().replace("lamda", "lambda") if found else ""
    spelt = spelt.title() if found and found[1] == "CAPITAL" else spelt
    return spelt if spelt in GREEK else ""


def _letter(word: str) -> str | None:
    """The symbol, if the word is one letter."""
    word = letter_name(word) if len(word) == 1 else word
    return "\\" + word if word in GREEK else word if len(word) == 1 else None


def _word(word: str, font: str) -> str:
    """Only letters, digits and underscores get through, so that no name can be a command."""
    text = re.sub(r"\W", "", word).replace("_", r"\_")
    return rf"\{font if text.isascii() else 'text'}{{{text}}}"


@lru_cache(maxsize=4096)
def latex_name(name: str, is_function: bool = False, whole: bool = False) -> str:
    """With `whole`, the name is one word, with no accent or subscript taken from it."""
    font = "operatorname" if is_function else "mathit"
    stem, *rest = name.split("_")
    if not rest and (numbered := re.fullmatch(r"(\D+)([0-9]+)", stem)) and _letter(numbered[1]):
        stem, rest = numbered[1], [numbered[2]]
    if whole or not all([stem, *rest]) or (len(rest) > 0 and not _letter(stem)):
        return _word(name, font)
    text = _letter(stem) or _word(stem, font)
    while rest and (rest[0] in ACCENTS or rest[-1] in ACCENTS):
        text = rf"\{rest.pop(0 if rest[0] in ACCENTS else -1)}{{{text}}}"
    below = "_".join(rest)
    if not below:
        return text
    return (
        f"{text}_{{{_letter(below) or (below if below.isdecimal() and below.isascii() else _word(below, 'mathrm'))}}}"
    )
