"""Results as JUnit XML, which CI services show as tests: a suite for each file, and a case for each claim."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from formal.kernel.result import Result
from formal.render import terminal, wording
from formal.render.document import printable
from formal.runtime.errors import InputError
from formal.runtime.files import write_text

_TAGS = {1: "failure", 2: "error", 3: "skipped"}  # by exit status


def write_junit(path: Path, results: Sequence[Result], errors: Sequence[InputError]) -> None:
    root = Element("testsuites", name="formal")
    for file, group in groupby(results, lambda result: printable(result.claim.place.file)):
        SubElement(root, "testsuite", name=file).extend([_case(result, file) for result in group])
    for error in errors:
        file = printable(error.place.file if error.place else "formal")
        case = SubElement(SubElement(root, "testsuite", name=file), "testcase", classname=file, name="input", time="0")
        SubElement(case, "error", message=printable(error.cause)).text = terminal.error_text(error)
    for element in (root, *root):
        counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        element.attrib |= {name: str(len(list(element.iter(tag)))) for name, tag in counted.items()}
        element.set("time", f"{sum(float(case.attrib['time']) for case in element.iter('testcase')):.3f}")
    indent(root)
    write_text(path, f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n')


def _case(result: Result, file: str) -> Element:
    line, seconds = str(result.claim.place.line), f"{result.seconds:.3f}"
    case = Element("testcase", classname=file, name=printable(result.name), file=file, line=line, time=seconds)
    if result.status:
        message = ": ".join(filter(None, (result.verdict, wording.remark(result))))
        SubElement(case, _TAGS[result.status], message=message).text = terminal.as_text([result])
    return case
