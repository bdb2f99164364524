"""Gather what every source has to show into the sections of one page."""

from collections import ChainMap
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from uavlai.errors import InputError
from uavlai.outputs.figures.maps import FieldPlan, has_outlines
from uavlai.outputs.report import overview
from uavlai.outputs.report.blocks import Block, Fact, Table, Text
from uavlai.outputs.report.explorer import field_data
from uavlai.outputs.report.field import Field
from uavlai.outputs.report.methods import cited_works, plots_and_dates
from uavlai.outputs.report.records import without_folders
from uavlai.outputs.report.render import render_page
from uavlai.outputs.report.trial import add_trial, is_analysis_of, trial_data
from uavlai.readers.tables.ids import find_plots
from uavlai.results.result import Result
from uavlai.results.run import input_paths
from uavlai.results.words import counted
from uavlai.workflows.figures.of_results import growth_curves
from uavlai.workflows.report.field_parts import field_parts
from uavlai.workflows.report.gallery import MOST_PLOT_VISITS, Gallery, gather
from uavlai.workflows.report.sections import METHODS, OVERVIEW, SECTIONS, Parts
from uavlai.workflows.sources import KINDS, Source, as_written

# The number of steps is not known ahead. The progress bar reaches half after this many, and then slows.
_USUAL_STEPS = 12


class Composition:
    """`sections` hold the blocks by name, and `notes` tell of pictures that were left out."""

    def __init__(
        self, sources: list[Source], plots: Sequence[object], progress: Callable[[str, float], None]
    ) -> None:
        self.notes: list[str] = []
        self._sources = sorted(sources, key=lambda source: list(KINDS).index(source.kind))
        self._progress, self._steps, self._kept = progress, 0, self._named(plots)
        self._data: list[dict[str, Any]] = []
        # For each trial, by its id(), the position in `_data` of the field that shows it.
        self._hosts: dict[int, int] = {}
        self._labels: list[str] = []
        found: dict[str, dict[str, list[Block]]] = {name: {} for name in SECTIONS}
        for rank, source in enumerate(self._sources):
            with as_written(source):
                label = _label(source)
                self._labels.append(f"{label} ({rank + 1})" if label in self._labels else label)
                for section, block in self._parts(source):
                    found[section].setdefault(self._labels[-1], []).append(block)
                    if section != OVERVIEW:
                        self._advance(section)
        self._facts = [fact for own in found.pop(OVERVIEW).values() for fact in own if isinstance(fact, Fact)]
        cards = {fact.card for fact in self._facts}
        if overview.FLOWN in cards and overview.WRONG not in cards:
            self._facts.append(Fact(overview.WRONG, "No flight failed, and nothing is flagged.", "Nothing"))
        self.sections = {name: self._joined(name, own) for name, own in found.items() if own}

    def html(self, title: str) -> str:
        """The page."""
        return render_page(title, self._labels, self._facts, self.sections, self._data)

    def _advance(self, stage: str) -> None:
        self._steps += 1
        self._progress(stage, self._steps / (self._steps + _USUAL_STEPS))

    def _named(self, plots: Sequence[object]) -> list[str]:
        """The plots' own names. A text that is no plot's name may list several, with commas between."""
        tables = [source.content.table for source in self._sources if source.kind == "result"]
        ids = list(dict.fromkeys(name for table in tables for name in table["plot_id"]))
        names = [part for text in map(str, plots) for part in ([text] if text in ids else text.split(","))]
        if names and not ids:
            raise InputError("Plots were named, but no result has pictures. Give one from extract or season.")
        return [ids[plot] for plot in find_plots(filter(None, map(str.strip, names)), ids)] if names else []

    def _parts(self, source: Source) -> Parts:
        if source.kind == "result":
            return self._field_parts(source.content)
        if source.kind == "trial":
            return self._trial_parts(source.content)
        if source.kind == "map":
            from uavlai.workflows.report.map_parts import map_parts

            return map_parts(source.content)
        # Models are slow to import, and most reports have none.
        from uavlai.workflows.report import model_parts

        if source.kind == "bands":
            return model_parts.selection_parts(source.content)
        results = [other.content for other in self._sources if other.kind == "result"]
        summary = model_parts.in_words(source.content, ChainMap(*(result.columns for result in results)))
        if source.kind == "train":
            return model_parts.model_parts(summary)
        trained = [other.content.get("held_out") for other in self._sources if other.kind == "train"]
        return model_parts.comparison_parts(summary, summary["held_out"] not in trained)

    def _trial_parts(self, trial: Result) -> Parts:
        from uavlai.workflows.report.trial_parts import trial_parts

        if id(trial) not in self._hosts:
            yield from self._field_parts(trial)
        number = self._hosts[id(trial)]
        main = [trait["name"] for trait in self._data[number]["traits"] if trait["main"]]
        self._data[number]["trial"] = trial_data(trial, main)
        yield from trial_parts(trial, number, main)

    def _field_parts(self, result: Result) -> Parts:
        field, curves = Field.of(result), None if "trial" in result.run else _curves(result)
        trials = (own.content for own in self._sources if own.kind == "trial")
        analyses = (own for own in trials if id(own) not in self._hosts and is_analysis_of(own, result))
        if trial := result if "trial" in result.run else next(analyses, None):
            add_trial(field, trial)
            self._hosts[id(trial)] = len(self._data)
        plan = FieldPlan.of(result.table) if has_outlines(result.table) else None
        gallery = gather(field, plan, self._kept, self._advance) if plan else Gallery()
        known = input_paths(result.run)
        self.notes += [without_folders(problem, known) for problem in gallery.problems]
        if gallery.data["thinned"] and not self._kept:
            self.notes.append(
                f"Plots times flights exceed {MOST_PLOT_VISITS:,}, so only typical and doubtful plots have "
                "masks and cross-sections. Name others with --plots."
            )
        yield from field_parts(field, len(self._data), plan, curves, gallery)
        if field.traits:
            self._data.append(field_data(field, plan, curves) | {"gallery": gallery.data})

    def _joined(self, section: str, by_source: dict[str, list[Block]]) -> list[Block]:
        """Each source's blocks, under its label where they could be taken for another's."""
        kinds = [source.kind for source in self._sources]
        labelled = len(by_source) > 1 and (section != METHODS or len(set(kinds)) < len(kinds))
        blocks: list[Block] = []
        for label, own in by_source.items():
            blocks += [Text(label, "heading"), *own] if labelled else own
        if section != METHODS:
            return blocks
        if not labelled:
            blocks.sort(key=lambda block: isinstance(block, Table))
        if works := cited_works(block.text for block in blocks if isinstance(block, Text)):
            blocks += [Text("References", "heading"), *(Text(work, "reference") for work in works)]
        return blocks


def _curves(result: Result) -> pd.DataFrame | None:
    try:
        return growth_curves(result)
    except InputError:  # Too few dates, or nothing that grows.
        return None


def _label(source: Source) -> str:
    content = source.content
    if source.kind == "result":
        what = plots_and_dates(content)
    elif source.kind in ("trial", "map"):
        what = "Trial analysis" if source.kind == "trial" else "Map of the field"
    elif source.kind == "bands":
        what = f"Band selection for {', '.join(content)}"
    else:
        work = "Comparison for" if source.kind == "compare" else "Model of"
        what = f"{work} {content['target']}, from {counted(content['n_rows'], 'reading')}"
    return f"{what} ({source.name})" if source.name else what
