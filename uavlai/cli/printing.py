"""What several commands print: a workflow's progress, and a few lines about a saved result."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from uavlai.results.headlines import SUMMARY

if TYPE_CHECKING:
    from uavlai.workflows.features import Features


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None] | None]:
    """Yield the `progress(stage, fraction_done)` callback that workflows take.

    A terminal gets a bar, and a program that asks for them gets lines. Otherwise nothing is shown.
    """
    if os.environ.get("UAVLAI_PROGRESS") == "lines":
        yield lambda stage, done: print(f"progress {done:.3f} {stage}", file=sys.stderr, flush=True)
    elif not sys.stderr.isatty():
        yield None
    else:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

        label = TextColumn("{task.description}", markup=False)
        columns = (label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("Starting", total=1)
            yield lambda stage, done: bar.update(task, description=stage, completed=done)


def print_summary(features: Features, output: str) -> None:
    """Headline features go to stdout; notes and flags, which call for attention, to stderr."""
    click.echo(f"Wrote {output}: {features!r}")
    for name in SUMMARY:
        if name in features.table and len(values := features.table[name].dropna()):
            unit = features.columns[name].unit if name in features.columns else ""
            spread = f"{values.min():.2f} to {values.max():.2f}"
            click.echo(f"  {name:<12} median {values.median():5.2f}, range {spread} {unit}".rstrip())
    for note in features.run.get("notes", []):
        click.echo(f"Note: {note}", err=True)
    for flag, count in features.flag_counts().items():
        meaning = features.run.get("flags", {}).get(flag, "")
        click.echo(f"Flag {flag} on {count} of {len(features.table)} rows. {meaning}".rstrip(), err=True)
