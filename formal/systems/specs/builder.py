"""Specs from Python. The builder makes the very document that YAML would, so one reader checks both.

>>> spec = Spec(sizes={"n": 3, "d": 4}, tokens="n")
>>> x = spec.input("x", "n d")
>>> spec.output(spec.node("y", add=[x, spec.node("f", matrix=x, to="d")]))
"""

from collections.abc import Sequence
from typing import Any

import yaml

from formal.runtime.errors import InputError


class Scope:
    """The nodes of a spec or of one of its modules."""

    def __init__(self, document: dict[str, Any]) -> None:
        self.document = document

    def _put(self, section: str, name: str, entry: Any) -> str:
        if name in self.document.setdefault(section, {}):
            raise InputError(f"`{name}` is given twice", "Rename one.")
        self.document[section][name] = entry
        return name

    def node(self, name: str, **step: Any) -> str:
        """Adds a node, written as in YAML, and gives its name."""
        return self._put("nodes", name, step)

    def use(self, name: str, module: str, *operands: Any, times: int = 1) -> str:
        return self._put("nodes", name, {"use": module, "with": list(operands), "times": times})

    def expect(self, **claims: Any) -> None:
        self.document.setdefault("expect", {}).update(claims)


class Spec(Scope):
    """Keyword arguments are the top-level keys of the format, such as `sizes`, `tokens` and `batch`."""

    def __init__(self, **top: Any) -> None:
        super().__init__({"version": 1, **top})

    def input(self, name: str, shape: str, **details: Any) -> str:
        return self._put("inputs", name, {"shape": shape, **details} if details else shape)

    def module(self, name: str, inputs: Sequence[str]) -> Scope:
        """A new module, whose result is its last node."""
        scope = Scope({"inputs": inputs if isinstance(inputs, str) else list(inputs)})
        self._put("modules", name, scope.document)
        return scope

    def output(self, *names: str) -> None:
        self.document.setdefault("outputs", []).extend(names)

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.document, sort_keys=False, default_flow_style=None, allow_unicode=True)
