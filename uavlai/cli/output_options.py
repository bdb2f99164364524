"""The options that name a command's output and allow it to be replaced."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """One decorator for several options, which the help lists in this order."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def output_option(text: str, default: str | None = None, metavar: str = "FILE") -> Callable[[Any], Any]:
    return click.option("-o", "--output", metavar=metavar, default=default, show_default=True, help=text)


overwrite_option = click.option("--overwrite", is_flag=True, help="Replace earlier output.")
