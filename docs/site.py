"""MkDocs hooks: the README as the front page, and an API reference from the docstrings."""

import re
from pathlib import Path

from mkdocs.structure.files import File

import uavlai
from uavlai import simulation

README = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8").replace("](docs/", "](")
# Users get these from the functions, and never make one themselves.
RETURNED = (
    "check.CheckReport",
    "modelling.band_selection.BandSelection",
    "modelling.compare.Comparison",
    "season.traits.SeasonTraits",
    "view.PlotView",
)


def on_files(files, config):
    lines = ["# API reference"]
    for title, module in (
        ("uavlai", uavlai),
        ("uavlai.figures", uavlai.figures),
        ("uavlai.simulation", simulation),
    ):
        public = {name: getattr(module, name) for name in module.__all__}
        lines += [
            f"## {title}",
            *(f"::: {own.__module__}.{name}" for name, own in public.items() if callable(own)),
        ]
    lines += ["## What the functions return", *(f"::: uavlai.workflows.{name}" for name in RETURNED)]
    files.append(File.generated(config, "index.md", content=README))
    files.append(File.generated(config, "reference.md", content="\n\n".join(lines)))


def on_page_markdown(markdown, page, config, files):
    """Links to the rest of the repository become plain text, since the site holds only the manual."""

    def link(match):
        return match[0] if files.get_file_from_path(match[2]) else match[1]

    return re.sub(r"\[([^]]+)\]\((?!http|#)([^)#]+)[^)]*\)", link, markdown)
