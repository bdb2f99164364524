"""Every command and option that the manual shows is one that the program has."""

import re
import shlex
from pathlib import Path

import click
import pytest

from uavlai.cli import COMMANDS, main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
# Options of click itself, of OpenDroneMap and of the benchmarks.
FOREIGN = {"--help", "--radiometric-calibration", "--work"}


def command(name):
    return main.get_command(click.Context(main), name)


def options(name):
    return {flag for option in command(name).params for flag in (*option.opts, *option.secondary_opts)}


@each_page
def test_whole_command_lines_parse(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    for line in re.findall(r"^ *uavlai ([a-z]+ .*)", "".join(text.split("```")[1::2]), re.MULTILINE):
        name, *words = shlex.split(re.sub(r"\$\w+", "1", line.partition(" > ")[0]), comments=True)
        assert name in COMMANDS, line
        try:
            command(name).make_context(name, words)
        except click.exceptions.Exit as answered:
            assert answered.exit_code == 0, line


@each_page
def test_options_in_the_text_exist(page):
    text = "".join(page.read_text(encoding="utf-8").split("```")[::2])
    anywhere = FOREIGN.union(*map(options, COMMANDS))
    for span in re.findall(r"`([^`]+)`", text):
        first, *words = span.removeprefix("uavlai ").split() or [""]
        if first in COMMANDS or first.startswith("--"):
            known = options(first) | FOREIGN if first in COMMANDS else anywhere
            assert {word for word in (first, *words) if re.match(r"--\w", word)} <= known, span


def test_every_command_and_option_is_in_the_manual():
    words = {word for page in PAGES for word in re.findall(r"[\w-]+", page.read_text(encoding="utf-8"))}
    for name in COMMANDS:
        assert name in words
        assert [
            own.opts
            for own in command(name).params
            if isinstance(own, click.Option) and not words & {*own.opts, *own.secondary_opts}
        ] == []


def test_pictures_are_small_and_shown():
    shown = {
        link for page in PAGES for link in re.findall(r"pictures/[^)]+", page.read_text(encoding="utf-8"))
    }
    for picture in ROOT.glob("docs/pictures/**/*.*"):
        assert picture.relative_to(ROOT / "docs").as_posix() in shown
        assert picture.stat().st_size < 150_000, picture
