"""Arithmetic, by walking an expression's tree. Nothing is evaluated as Python."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.runtime.toolset import Toolset
from oxynb.tools.sets.building import ONLY_READS, toolset

LONGEST_EXPRESSION = 500
MOST_BITS = 9_000
_TOO_LARGE = "The result is too large."


def _power(base: Any, exponent: Any) -> Any:
    if abs(base) > 1 and exponent * math.log2(abs(base)) > MOST_BITS:
        raise InvalidValue(_TOO_LARGE)
    return base**exponent


def _factorial(number: Any) -> int:
    if number > 1_000:
        raise InvalidValue(_TOO_LARGE)
    return math.factorial(number)


def _round(number: Any, digits: int = 0) -> Any:
    return round(number, max(-400, min(digits, 400))) if digits else round(number)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FROM_MATH = ("sqrt", "exp", "log", "log2", "log10", "floor", "ceil", "gcd")
_TRIGONOMETRY = ("sin", "cos", "tan", "asin", "acos", "atan", "degrees", "radians")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in _FROM_MATH + _TRIGONOMETRY},
    **{"abs": abs, "min": min, "max": max, "round": _round, "factorial": _factorial},
}
_CONSTANTS = {"pi": math.pi, "e": math.e}
_SIGNS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-"})


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(int(result) | float(result)):
            pass
        case ast.Name(name) if name in _CONSTANTS:
            result = _CONSTANTS[name]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            result = _OPERATORS[type(sign)](_value(operand))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            result = _OPERATORS[type(sign)](_value(left), _value(right))
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            result = _FUNCTIONS[name](*map(_value, arguments))
        case _:
            raise InvalidValue(
                f"{ast.unparse(node)!r} is not arithmetic. Use numbers without commas, "
                f"+ - * / // % ^, pi, e, and {', '.join(_FUNCTIONS)}."
            )
    if isinstance(result, complex):
        raise InvalidValue("The result is not a real number.")
    if result.bit_length() > MOST_BITS if isinstance(result, int) else not math.isfinite(result):
        raise InvalidValue(_TOO_LARGE)
    return result


def calculate(expression: str) -> int | float:
    """Do arithmetic, such as 2 * (3 + 4) or sqrt(2)^3."""
    if len(expression) > LONGEST_EXPRESSION:
        raise InvalidValue(f"An expression may have {LONGEST_EXPRESSION} characters at most.")
    if re.search(r"\d,0\d\d", expression):  # max(1,000) would pass for max(1, 0)
        raise InvalidValue("Write numbers without commas.")
    try:
        tree = ast.parse(expression.translate(_SIGNS).strip(), mode="eval")
    except (SyntaxError, ValueError):
        raise InvalidValue(f"{expression!r} is not an expression.") from None
    return _value(tree.body)  # type: ignore[no-any-return]


def maths(*, name: str | None = None) -> Toolset:
    """A calculator tool, which runs no Python. `name` renames the set, and prefixes the tool."""
    return toolset("maths", name, "Arithmetic.", {calculate: ONLY_READS})
