"""How each operation of `language.operations` is evaluated. Importing the package fills `compiler.RULES`."""

from formal.values.rules import analysis, arithmetic, arrays, logic, quantifiers

__all__ = ["analysis", "arithmetic", "arrays", "logic", "quantifiers"]
