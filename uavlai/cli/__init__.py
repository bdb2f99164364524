"""The `uavlai` program. Command files import only click at the top, so that help is instant."""

import logging
from importlib import import_module
from typing import Any

import click

from uavlai import __version__
from uavlai.errors import UavlaiError

COMMANDS = (
    "demo",
    "grid",
    "check",
    "extract",
    "map",
    "season",
    "spectra",
    "sample",
    "train",
    "compare",
    "bands",
    "predict",
    "trial",
    "report",
    "view",
)


class _Refusal(click.ClickException):
    exit_code = 2


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(label + record.getMessage(), err=True)


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"uavlai.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        log, handler = logging.getLogger("uavlai"), _ToStderr()
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        try:
            return super().invoke(ctx)
        except UavlaiError as error:
            raise _Refusal(str(error)) from error
        except KeyboardInterrupt:
            click.echo("Interrupted. No half-written output was left, and earlier output is kept.", err=True)
            ctx.exit(130)
        finally:
            log.removeHandler(handler)


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="uavlai")
def main() -> None:
    """Per-plot crop traits from drone flights over field trials."""
