"""What a map of a whole field adds to the report."""

import json
import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from uavlai.columns import FLAGS, Column, is_finding
from uavlai.outputs.figures.cells import cells_figure, flagged_cells_figure
from uavlai.outputs.report import overview, tables
from uavlai.outputs.report.blocks import Block, Fact, Text, picture, table
from uavlai.outputs.report.field import OWN, Field, Trait
from uavlai.outputs.report.records import without_folders
from uavlai.results.result import Result
from uavlai.results.run import Run, input_paths
from uavlai.results.words import counted
from uavlai.workflows.report.sections import FIELD_MAP, METHODS, OVERVIEW, Parts, note_parts

# A larger map is shown by every second or third cell, to keep the page small.
_MOST_CELLS = 120_000


def map_parts(cells: xr.Dataset) -> Parts:
    """Of what `map` returns."""
    run: Run = json.loads(cells.attrs["run"])
    cell_m, flags = cells.attrs["transform"][0], cells[FLAGS].to_numpy()
    known, mapped = input_paths(run), int(np.isfinite(flags).sum())
    raised = _raised(cells)
    doubtful = np.any([own for name, own in raised.items() if not is_finding(name)], axis=0)
    area = f"{mapped * cell_m**2 / 1e4:.3g} ha"
    yield OVERVIEW, Fact(overview.FLOWN, f"mapped in {counted(mapped, 'cell')} of {cell_m:g} m.", area)
    if doubtful.any():
        share = f"{100 * doubtful.sum() / mapped:.3g} %"
        yield OVERVIEW, Fact(overview.WRONG, "of the map's cells carry a quality flag.", share, warning=True)

    traits = _main_traits(cells, run)
    for trait in traits[: overview.MOST_LINES]:
        mean = f"{trait.text(np.nanmean(trait.values))} {trait.column.unit.replace('fraction', '')}".strip()
        yield OVERVIEW, Fact(overview.FOUND, f"{trait.column.label}: the mean over the map.", mean)
        if trait.interval:
            text = "Its score is for plots like those that it was trained on, and was not checked on the map."
            text = f"{trait.column.label} comes from a model. {text}"
            yield OVERVIEW, Fact(overview.TRUST, text, warning=True)
    step = math.ceil(math.sqrt(flags.size / _MOST_CELLS))
    yield from ((FIELD_MAP, block) for block in _maps(traits, flags.shape, cell_m, step))
    if raised:
        rows = [
            {"What was seen": f"{run['flags'].get(name, '')} ({name})", "Cells": f"{own.sum():,}"}
            for name, own in raised.items()
        ]
        if doubtful.any():
            shown = np.where(np.isfinite(flags), doubtful, np.nan)[::step, ::step]
            figure = flagged_cells_figure(shown, step * cell_m)
            yield FIELD_MAP, picture(figure, "Where the flagged cells lie", "", _grid(shown, step * cell_m))
        yield FIELD_MAP, table("Flags of the cells", rows)
    yield from note_parts(FIELD_MAP, run.get("notes", []), known)
    opening = f"We mapped the field in cells of {cell_m:g} m, each measured as a plot would be."
    for text in (opening, *run.get("methods_text", {}).values()):
        yield METHODS, Text(without_folders(text, known))
    if known:
        yield METHODS, tables.file_table(Result(pd.DataFrame(), run=run))


def _raised(cells: xr.Dataset) -> dict[str, np.ndarray]:
    """The cells that have each flag. A GeoTIFF holds the list of bit masks as text."""
    attributes, bits = cells[FLAGS].attrs, np.nan_to_num(cells[FLAGS].to_numpy()).astype(int)
    masks = json.loads(str(attributes["flag_masks"]))
    names = attributes.get("flag_meanings", "").split()
    return {name: (bits & mask) > 0 for name, mask in zip(names, masks, strict=True)}


def _main_traits(cells: xr.Dataset, run: Run) -> list[Trait]:
    """The same as a result's plots would have."""
    field = Field(Result(pd.DataFrame(), run=run), pd.Index([]), [""])
    for name, band in cells.drop_vars(FLAGS).items():
        column = Column(band.attrs["long_name"], band.attrs.get("units", ""))
        if np.isfinite(band).any():
            field.traits[str(name)] = Trait(str(name), column, OWN, band.to_numpy().reshape(1, -1), False)
    field.choose_main()
    return field.main


def _maps(traits: list[Trait], shape: tuple[int, ...], cell_m: float, step: int) -> Iterator[Block]:
    caption = f"One cell in {step} along each side is shown. The map's own file has them all." * (step > 1)
    for trait in (own for main in traits for own in (main, main.width) if own):
        values, title = trait.values.reshape(shape)[::step, ::step], trait.column.title
        figure = cells_figure(values, step * cell_m, title.rpartition(": ")[2], trait.column.unit)
        numbers = _grid(values.astype(float).round(trait.decimals + 1), step * cell_m)
        yield picture(figure, title, caption, numbers)


def _grid(values: np.ndarray, cell_m: float) -> pd.DataFrame:
    """The cells as they lie, headed by the metres east and north of their middles."""
    north, east = ((cell_m * (np.arange(count) + 0.5)).round(3) for count in values.shape)
    return pd.DataFrame(values, north[::-1], east).reset_index(names="metres north / east")
