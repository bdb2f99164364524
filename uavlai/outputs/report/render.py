"""The report as one HTML file, with its styles, scripts, data and pictures inside it."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2

from uavlai import __version__
from uavlai.outputs.report.blocks import Block, Fact
from uavlai.outputs.report.overview import CARDS

_FILES = files(__package__) / "page"
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]\d+)?( ?%)?( \(.*\))?( ▲)?|-|< 0.001")


def render_page(
    title: str,
    sources: Sequence[str],
    facts: Sequence[Fact],
    sections: dict[str, list[Block]],
    fields: Sequence[dict[str, Any]],
) -> str:
    """The page. All text is escaped, and its policy lets only our own script run and nothing be fetched."""
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"slug": _slug, "numeric": _numeric_columns, "spoken": _spoken}
    scripts = sorted(file.name for file in (_FILES / "scripts").iterdir() if file.name.endswith(".js"))
    script = "\n".join(['"use strict";', *(_read(f"scripts/{name}") for name in scripts), "start();"])
    cards = {card: [fact for fact in facts if fact.card == card] for card in CARDS}
    # With no "<" in it, no text can end the element that holds the data.
    data = json.dumps(fields, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c")
    return environment.from_string(_read("page.html")).render(
        title=title,
        sources=sources,
        cards={card: own for card, own in cards.items() if own},
        sections=sections,
        style=_read("page.css") + _read("views.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=data,
        version=__version__,
    )


def _read(name: str) -> str:
    return (_FILES / name).read_text(encoding="utf-8")


def _slug(text: str) -> str:
    return re.sub(r"\W+", "-", text.lower()).strip("-")[:80]


def _spoken(text: str) -> str:
    """With dates as 9 Aug 2019, which stay on one line. Those within file names are left alone."""

    def spoken(match: re.Match[str]) -> str:
        return f"{int(match[3])}\xa0{_MONTHS[int(match[2]) - 1]}\xa0{match[1]}"

    return re.sub(r"(?<!\S)(\d{4})-(0[1-9]|1[0-2])-(\d\d)(?=[.,;:]?(?:\s|$))", spoken, text)


def _numeric_columns(rows: Sequence[Sequence[str]]) -> list[bool]:
    """Which columns are set flush right."""
    body = [row for row in rows[1:200] if len(row) == len(rows[0])]
    return [
        at > 0 and all(_NUMBER.fullmatch(row[at]) for row in body if row[at]) for at in range(len(rows[0]))
    ]
