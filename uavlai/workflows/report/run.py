"""One HTML page that shows results, models and band selections."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from uavlai.errors import InputError
from uavlai.files import PathLike, check_output, staged
from uavlai.outputs.report.methods import plots_and_dates
from uavlai.outputs.report.page import Block, Table, Text, render_page
from uavlai.results.words import counted
from uavlai.workflows.report import sections as parts
from uavlai.workflows.sources import Source, as_written, distinct, read_source

log = logging.getLogger(__name__)

REPORT_SUFFIXES = (".html", ".htm")


@dataclass(frozen=True, repr=False)
class Report:
    """The page as `html`, its `sections` by name, and `notes` on the pictures that had to be left out."""

    html: str
    sections: list[str]
    notes: list[str]

    def save(self, path: PathLike, overwrite: bool = False) -> Path:
        """Write the page."""
        target = check_output(path, overwrite=overwrite, suffixes=REPORT_SUFFIXES)
        with staged(target) as draft:
            draft.write_text(self.html, encoding="utf-8", errors="replace")
        return target

    def __repr__(self) -> str:
        return ", ".join(self.sections).capitalize()

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles from the notebook's. Within one, links need their own address.
        page = escape(self.html.replace('<a href="#', '<a href="about:srcdoc#'))
        return f'<iframe srcdoc="{page}" title="Report" style="width:100%;height:720px;border:0"></iframe>'


def report(
    *results: Any,
    output: PathLike | None = None,
    title: str | None = None,
    overwrite: bool = False,
    progress: Callable[[str, float], None] | None = None,
) -> Report:
    """A self-contained page of quality flags, maps, masks, curves, model scores and methods.

    `results` are any mix of what `extract`, `season`, `predict`, `train`, `compare` and `bands` return or
    write. With `output`, the page is saved there. It names files, but never their folders.

    >>> report("predictions.gpkg", "bands.json", output="report.html")
    """
    given = [
        item for result in results for item in (result if isinstance(result, list | tuple) else [result])
    ]
    if not given:
        raise InputError("There is nothing to report. Give at least one result.")
    if output is not None:
        check_output(output, overwrite=overwrite, inputs=given, suffixes=REPORT_SUFFIXES)
    advance = progress or (lambda stage, done: None)
    advance("Reading", 0)
    sources = distinct([read_source(item) for item in given])
    sources.sort(key=lambda source: ("result", "train", "compare", "bands").index(source.kind))

    found: dict[str, dict[str, list[Block]]] = {name: {} for name in parts.SECTIONS}
    summary: list[str] = []
    with warnings.catch_warnings():
        # A name in a script that the figures' font lacks is still whole in the tables.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        for rank, source in enumerate(sources):
            with as_written(source):
                label = _label(source)
                summary.append(f"{label} ({rank + 1})" if label in summary else label)
                for step, (section, block) in enumerate(_parts(source, sources)):
                    found[section].setdefault(summary[-1], []).append(block)
                    advance(section, (rank + step / (step + 8)) / len(sources))

    sections = {name: _joined(name, by_source, sources) for name, by_source in found.items() if by_source}
    notes = [
        block.text
        for name in (parts.MASKS, parts.CUTS)
        for block in sections.get(name, [])
        if isinstance(block, Text) and block.kind == "warning"
    ]
    for note in notes:
        log.warning(note)
    page = Report(render_page(title or "Field trial report", summary, sections), list(sections), notes)
    if output is not None:
        page.save(output, overwrite)
    advance("Done", 1)
    return page


def _label(source: Source) -> str:
    content = source.content
    if source.kind == "result":
        what = plots_and_dates(content)
    elif source.kind == "bands":
        what = f"Band selection for {', '.join(content)}"
    else:
        work = "Comparison for" if source.kind == "compare" else f"Model ({content['model']}) of"
        what = f"{work} {content['target']}, from {counted(content['n_rows'], 'row')}"
    return f"{what} ({source.name})" if source.name else what


def _parts(source: Source, sources: list[Source]) -> parts.Parts:
    if source.kind == "compare":
        trained = [other.content.get("held_out") for other in sources if other.kind == "train"]
        return parts.comparison_parts(source.content, source.content["held_out"] not in trained)
    makers = {"result": parts.result_parts, "train": parts.model_parts, "bands": parts.selection_parts}
    return makers[source.kind](source.content)  # type: ignore[operator]


def _joined(section: str, by_source: dict[str, list[Block]], sources: list[Source]) -> list[Block]:
    """Each source's blocks, under its label where they could be taken for another's."""
    several = len(by_source) > 1
    if section == parts.METHODS and len({source.kind for source in sources}) == len(sources):
        blocks = [block for own in by_source.values() for block in own]
        return sorted(blocks, key=lambda block: isinstance(block, Table))
    return [
        block for label, own in by_source.items() for block in [*[Text(label, "heading")] * several, *own]
    ]
