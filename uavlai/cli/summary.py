"""The few lines that a command prints about a saved result."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from uavlai.results.headlines import SUMMARY

if TYPE_CHECKING:
    from uavlai.workflows.features import Features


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
