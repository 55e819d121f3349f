"""The questions that a probe asks (§7.2, §7.3)."""

import re
from collections.abc import Sequence
from pathlib import Path

from formal.runtime.errors import InputError, Place
from formal.runtime.files import read_text

CHOICE, YES_NO = "choice", "yes_no"

# For each kind of question, the spellings of the answer that favours the left item, and of the other answer.
Answers = tuple[tuple[str, ...], tuple[str, ...]]
ANSWERS: dict[str, Answers] = {CHOICE: ((" A", "A"), (" B", "B")), YES_NO: ((" yes", "yes"), (" no", "no"))}

OPTIONS = "\nA: {A}\nB: {B}\nAnswer:"
CHOICE_TEMPLATES = (
    "Someone says “{category}”. Which of these two comes to mind first? Give one letter.",
    "Pick the option that best stands for the category “{category}”. Give one letter.",
    "You must explain “{category}” to a visitor with a single example. Choose it by its letter.",
    "A dictionary needs a picture for its entry on “{category}”. Choose the better subject by its letter.",
    "In a survey, people were told to name one {category}. Give the letter of the one named more often.",
    "Category: {category}. Give the letter of the member that lies nearer to its centre.",
    "Of the two below, one is the textbook case of “{category}”. Give its letter.",
    "A quiz asks for the best-known {category}. Give the letter of the likelier solution.",
)
YES_NO_TEMPLATES = (
    r"Does {A} stand for the category “{category}” better than {B} does? Say yes or no.\nAnswer:",
    r"When people hear “{category}”, do they think of {A} sooner than {B}? Say yes or no.\nAnswer:",
)

_SLOT = re.compile(r"\{(\w+)\}")
_SLOTS = {"a": "A", "i": "A", "b": "B", "j": "B", "category": "category", "cat": "category"}


def in_chat(answers: Answers) -> Answers:
    """A chat model starts its turn with a capital, so there `Yes` is a spelling of `yes`."""
    first, second = (tuple(dict.fromkeys([*spellings, *map(str.title, spellings)])) for spellings in answers)
    return first, second


def complete(template: str, question: str) -> str:
    """The template with standard slot names and real line breaks. A bare stem gets the two options appended."""
    for name in _SLOT.findall(template):
        if name.lower() not in _SLOTS:
            raise InputError(f"a template has the unknown slot {{{name}}}", "The slots are {category}, {A} and {B}.")
    text = _SLOT.sub(lambda slot: "{" + _SLOTS[slot[1].lower()] + "}", template.strip()).replace(r"\n", "\n")
    shown = {"A", "B"}.intersection(_SLOT.findall(text))
    if not shown and question == CHOICE:
        return text + OPTIONS
    if len(shown) < 2:
        raise InputError(f"the template `{template[:60]}` does not show both items", "Use both {A} and {B}.")
    return text


def fill(template: str, category: str, left: str, right: str) -> str:
    """One pass, so that braces in an item's name stay text."""
    values = {"category": category, "A": left, "B": right}
    return _SLOT.sub(lambda slot: values[slot[1]], template)


def read_templates(path: Path, question: str) -> Sequence[str]:
    """One template a line. Empty lines and lines that start with `#` are skipped."""
    templates = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                templates.append(complete(line, question))
            except InputError as error:
                raise error.at(Place(str(path), number)) from None
    if not templates:
        raise InputError("the file holds no template", "Write one template a line.", Place(str(path)))
    return templates
