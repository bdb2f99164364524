"""One terrain for a season: each flight's survey of the soil, and what a flight takes from the others."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyproj

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.pooling import Look, blended, levelled, moved_area, tie
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.terrain import STORED_PER_M, Ground
from uavlai.readers.rasters.lookup import move_points
from uavlai.results.words import in_words
from uavlai.sensors.contract import Job, Survey
from uavlai.sensors.heights.bare_soil import moved_notes
from uavlai.sensors.heights.terrain import Clues, Terrain
from uavlai.threads import thread_map

_HEIGHT_SENSORS = ("las", "dsm")
_BOX = ["west", "south", "east", "north"]
# A flight that saw this share of the plots' soil needs no other, and one that saw less than this helps none.
_ENOUGH_SEEN, _LEAST_SEEN = 0.95, 0.25
_RECENT_FLIGHTS = 2


def as_survey(
    terrain: Terrain, clues: Clues, crs: pyproj.CRS, laser: bool, workers: int | None
) -> pd.DataFrame:
    """A row for each tile of a flight's own terrain."""

    def tile_row(box_and_ground: tuple[np.ndarray, Ground]) -> dict[str, Any]:
        box, ground = box_and_ground
        grid, in_plots = ground.grid, clues.in_plots(ground.grid)
        heights = np.rint(ground.heights * STORED_PER_M).astype("<i4")
        arrays = {"heights": heights, "error": ground.error.astype("<f2"), "seen": ground.seen}
        row = dict(zip(_BOX, box, strict=True))
        row |= {"noise": ground.noise, "ridge_m": ground.ridge_m, "mound_m": ground.mound_m}
        row |= {name: zlib.compress(values.tobytes(), 1) for name, values in arrays.items()}
        row["grid"] = np.array([*grid.origin, *grid.steps, *grid.shape, grid.angle], "<f8").tobytes()
        return row | {"plot_nodes": in_plots.sum(), "seen_nodes": (in_plots & ground.seen).sum()}

    rows = thread_map(tile_row, zip(terrain.boxes, terrain.grounds, strict=True), workers)
    return pd.DataFrame(rows).assign(crs=crs.to_wkt(), laser=laser, checked=clues.saw_plants)


def _terrain(survey: Survey) -> Terrain:
    parts = []
    for row in survey.table.to_dict("records"):
        east, north, along, across, rows, columns, angle = np.frombuffer(row["grid"], "<f8").tolist()
        grid = Grid((east, north), (along, across), (int(rows), int(columns)), angle)
        heights, error, seen = (
            np.frombuffer(zlib.decompress(row[name]), kind).reshape(grid.shape).copy()
            for name, kind in (("heights", "<i4"), ("error", "<f2"), ("seen", "?"))
        )
        ground = Ground(grid, heights / STORED_PER_M, error.astype("f4"), seen, row["noise"], row["ridge_m"])
        parts.append((tuple(row[edge] for edge in _BOX), ground))
    return Terrain.of(parts)


def _seen(survey: Survey) -> float:
    return survey.table["seen_nodes"].sum() / max(survey.table["plot_nodes"].sum(), 1)


def _mound_m(survey: Survey) -> float:
    """The mean height of what may be bare ridges or beds that end with the plots, and not a crop."""
    height_m = float(np.median(survey.table.get("mound_m", 0.0)))
    return height_m if height_m > RULES.telling_error_m else 0.0


def relies_on(sensor: str, day: str, surveys: Sequence[Survey]) -> list[Survey]:
    """The flight that saw most soil, the latest that saw a fair part of it, and this flight's own survey.

    A later flight counts only if it is barer than all the others, so adding one seldom changes the rest.
    """
    usable = sorted((s for s in surveys if s.sensor in _HEIGHT_SENSORS and len(s.table)), key=lambda s: s[:2])
    own = [survey for survey in usable if survey[:2] == (day, sensor)]
    if not own or _seen(own[0]) >= _ENOUGH_SEEN:
        return own
    barest = max(usable, key=lambda survey: round(_seen(survey), 1))
    others = [s for s in usable if s is not own[0] and _seen(s) >= _LEAST_SEEN]
    recent = [s for s in others if s.day <= day and s is not barest][-_RECENT_FLIGHTS:]
    chosen = [*(s for s in others if s is barest), *recent, *own]
    # The first flight may have been bare, though it read as a crop. Only another bare one can tell.
    if _seen(barest) < _ENOUGH_SEEN and _mound_m(usable[0]) and all(s is not usable[0] for s in chosen):
        return [usable[0], *chosen]
    return chosen


def pooled(job: Job) -> Terrain:
    """This flight's terrain, from the surveys that `relies_on` chose."""
    terrain, (first, *later) = _chained(job.known), job.known
    if later and (mound_m := _mound_m(first)):
        grounds = [replace(g, error=np.hypot(g.error, mound_m * ~g.seen)) for g in terrain.grounds]
        note = f"If the field was bare on {first.day}, give that flight as dtm: its ridges read as a crop."
        terrain = replace(terrain, grounds=grounds, notes=[*terrain.notes, note])
    return credited(terrain, job)


def bare_flight(job: Job) -> Look | None:
    """The soil of the other flights at this one's coordinates, if one was bare and can serve as a `dtm`."""
    *others, own = job.known
    if max(map(_seen, others), default=0) < _ENOUGH_SEEN:
        return None
    return _seen_from(own, _chained(others), others[-1])


def credited(terrain: Terrain, job: Job) -> Terrain:
    """With the other flights that it rests on in its record and notes."""
    if not (donors := job.known[:-1]):
        return terrain
    days = list(dict.fromkeys(survey.day for survey in donors))
    note = f"The terrain also rests on the soil seen on {in_words(days)}."
    record = {"terrain_from": [[survey.day, survey.sensor] for survey in donors]}
    return replace(terrain, record=terrain.record | record, notes=[note, *terrain.notes])


def _chained(surveys: Sequence[Survey]) -> Terrain:
    """Each survey in turn corrects those before. The result lies where the last one does."""
    terrain = _terrain(surveys[0])
    for rank in range(1, len(surveys)):
        look = _seen_from(surveys[rank], terrain, surveys[rank - 1])
        terrain = _joined(surveys[rank], look, max(map(_seen, surveys[:rank])))
    return terrain


def _seen_from(survey: Survey, known: Terrain, source: Survey) -> Look:
    """A terrain that lies where the survey `source` does, at the coordinates of another survey."""
    (east, north), crs = np.subtract(source.shift, survey.shift), survey.table["crs"].iloc[0]
    return lambda x, y: known.look(*move_points(x + east, y + north, crs, source.table["crs"].iloc[0]))


def _joined(survey: Survey, look: Look, best_seen: float) -> Terrain:
    """A survey's terrain, joined with that of other flights."""
    own, first = _terrain(survey), survey.table.iloc[0]
    link = tie(own.grounds, look, laser=first["laser"], checked=first["checked"])
    if link.offset is None:
        return own
    grounds, moved_m2 = [], 0.0
    for ground in own.grounds:
        other, moved = levelled(ground, look(*ground.grid.nodes()), link, first["laser"])
        grounds.append(link.doubted(blended(ground, other, (1 - _seen(survey), 1 - best_seen))))
        moved_m2 += moved_area(ground, moved)
    record = {"season_offset_m": round(link.offset.median, 4), "soil_moved_m2": round(moved_m2)}
    return replace(
        own, grounds=grounds, sure=link.sure, record=record, notes=moved_notes(moved_m2, "the other flights")
    )
