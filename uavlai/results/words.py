"""Numbers and lists in running text."""

import math
from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    """Such as `1 plot` or `2,000 plots`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def in_words(items: Iterable[object]) -> str:
    """Such as `a, b and c`."""
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def some_days(days: list[str], most: int = 3) -> str:
    """A few dates by name, and more by their range."""
    return in_words(days) if len(days) <= most else f"{len(days)} dates from {days[0]} to {days[-1]}"


def span(values: Iterable[float | None], form: str = "g") -> str:
    """One value, or a range such as `2 to 5`; empty if no value is known."""
    known = sorted(value for value in values if value is not None and math.isfinite(value))
    return " to ".join(dict.fromkeys(format(value, form) for value in known[:1] + known[-1:]))
