"""Arithmetic that a user typed. It is parsed into a tree and worked out here, never run as Python."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from uavlai.errors import InputError

# The catalogue's longest formula has 179 characters. The limit also bounds the depth of the tree.
LONGEST_FORMULA = 400
_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    "sqrt": np.sqrt,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "min": np.minimum,
    "max": np.maximum,
}
_DECIMAL_WAVELENGTH = re.compile(r"\b([Rr]\d+)\.(\d+)\b")


@dataclass(frozen=True)
class Formula:
    """`tree` is a number, a name, or a NumPy function followed by the trees of its arguments.

    >>> formula = Formula.parse("(N - R705.5) / 2^2")
    >>> formula.names, formula.values({"N": np.array([0.5]), "R705.5": np.array([0.1])})
    (('N', 'R705.5'), array([0.1]))
    """

    tree: Any

    @classmethod
    def parse(cls, text: str) -> Formula:
        """Numbers, names, + - * / ^, brackets and a few functions. Anything else raises InputError."""
        if len(text) > LONGEST_FORMULA:
            raise InputError(f"A formula may have {LONGEST_FORMULA} characters, and this has {len(text):,}.")
        source = _DECIMAL_WAVELENGTH.sub(r"\1_\2", " ".join(text.split())).replace("^", "**")
        try:
            # Other characters never reach the parser, which would drop whatever follows a #.
            if re.fullmatch(r"[\w .,+\-*/()]+", source, re.ASCII):
                return cls(_tree(ast.parse(source, mode="eval").body))
        except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
            pass
        raise InputError(
            f"The formula {text!r} is not understood. Use bands, numbers with a decimal point, + - * / ^, "
            f"round brackets and {', '.join(_FUNCTIONS)}, as in (N - R) / (N + 2.4 * R)."
        )

    @property
    def names(self) -> tuple[str, ...]:
        """Its bands and constants, in order of appearance."""
        return tuple(dict.fromkeys(_names(self.tree)))

    def values(self, known: Mapping[str, Any]) -> np.ndarray:
        """The result for arrays or numbers by name. It is NaN where the formula is undefined."""
        with np.errstate(all="ignore"):
            values = _value(self.tree, known)
        return np.where(np.isfinite(values), values, np.nan)


def _tree(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return float(number)
        case ast.Name(id=name):
            return name.replace("_", ".")
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)], _tree(left), _tree(right)
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)], _tree(operand)
        case ast.Call(ast.Name(id=name), arguments, []) if name.lower() in _FUNCTIONS:
            if len(arguments) == _FUNCTIONS[name.lower()].nin:
                return _FUNCTIONS[name.lower()], *map(_tree, arguments)
    raise ValueError("not arithmetic")


def _names(tree: Any) -> list[str]:
    if isinstance(tree, tuple):
        return [name for branch in tree[1:] for name in _names(branch)]
    return [tree] if isinstance(tree, str) else []


def _value(tree: Any, known: Mapping[str, Any]) -> Any:
    if isinstance(tree, tuple):
        return tree[0](*[_value(branch, known) for branch in tree[1:]])
    return known[tree] if isinstance(tree, str) else tree
