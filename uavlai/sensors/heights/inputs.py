"""Open a flight's heights and its bare-soil flight, and check a guessed unit of either against the other."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, Generic, TypeVar

import geopandas as gpd

from uavlai.readers.clouds.beams import beam_unit_m
from uavlai.readers.clouds.cloud import CloudFile, inspect_clouds
from uavlai.readers.clouds.las import typical_height
from uavlai.readers.clouds.plain import is_cloud
from uavlai.readers.height_units import FOOT, HeightUnit
from uavlai.readers.rasters.elevation import open_elevation
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.sensors.contract import Job, SourceInfo
from uavlai.sensors.pixels import source_infos
from uavlai.settings import Settings

Heights = Mosaic | list[CloudFile]
Files = TypeVar("Files", Mosaic, list[CloudFile])

# Another unit fits if it leaves under this share of a gap between the flights of at least so many m.
_FITS_SHARE, _LEAST_GAP_M = 0.1, 5.0
# Heights above the ellipsoid and above the sea differ by up to this many m.
_GEOID_M = 110.0
# The two kinds of foot differ by less than this share.
_SAME_UNIT = 1e-5


@dataclass(frozen=True)
class Inputs(Generic[Files]):
    """A flight's checked `files` with their `unit`, and those of the bare-soil flight.

    `unit_unsure` is true where feet and metres may have been mixed up.
    """

    files: Files
    unit: HeightUnit
    bare_soil: Heights | None = None
    unit_unsure: bool = False
    unit_notes: Sequence[str] = ()

    @property
    def infos(self) -> list[SourceInfo]:
        """What each file is. The bare-soil flight is added to what the first depends on."""
        infos: list[SourceInfo] = _infos(self.files)
        first: SourceInfo = replace(infos[0], warnings=[*infos[0].warnings, *self.unit_notes])
        if self.bare_soil:
            added: SourceInfo = _infos(self.bare_soil)[0]
            first = replace(
                first,
                facts=first.facts | {"terrain": added.path.name},
                warnings=[*first.warnings, *added.warnings],
                files=[*first.files, *added.files],
            )
        return [first, *infos[1:]]

    @property
    def notes(self) -> list[str]:
        return [note for info in self.infos for note in info.warnings]

    @property
    def record(self) -> dict[str, Any]:
        return {"height_unit": self.unit.name, "height_unit_origin": self.unit.origin}


def _infos(files: Heights) -> list[SourceInfo]:
    if isinstance(files, Mosaic):
        return source_infos(files)
    return [SourceInfo(file.path, file.facts, file.plots_covered, file.notes, file.files) for file in files]


def _unit(files: Heights) -> HeightUnit:
    if isinstance(files, Mosaic):
        found = files.rasters[0].findings
        return HeightUnit(found["metres_per_height_unit"], found["height_unit_origin"])
    return files[0].z_unit


def _level(files: Heights) -> float:
    """A typical elevation, in the files' own unit."""
    if isinstance(files, Mosaic):
        return next(filter(None, (raster.findings["typical_height"] for raster in files.rasters)), 0.0)
    return typical_height(files[0].path)


def open_inputs(
    opener: Callable[[Sequence[Path], gpd.GeoDataFrame, Settings], Files],
    paths: Sequence[Path],
    plots: gpd.GeoDataFrame,
    settings: Settings,
    job: Job,
) -> Inputs[Files]:
    """`--height-unit` holds for the flight, and is the first guess for a bare-soil flight."""
    files = opener(paths, plots, settings)
    unit, notes = _unit(files), []
    if unit.origin == "guessed" and isinstance(files, list) and (shown := beam_unit_m(files[0])):
        if not math.isclose(shown, unit.metres, rel_tol=_SAME_UNIT):
            unit = unit._replace(metres=shown)
            files = opener(paths, plots, settings.changed(height_unit=unit.name))
            notes.append(
                f"{paths[0].name} states no unit of height. The slope of its beams shows {unit.name}."
            )
        unit = unit._replace(origin="checked")
    # Reprojecting a raster to a system in feet leaves its heights in metres.
    unsure = isinstance(files, Mosaic) and unit.origin == "guessed" and unit.metres != 1
    if job.dtm is None:
        return Inputs(files, unit, unit_unsure=unsure, unit_notes=notes)

    def open_terrain(name: str | None) -> Heights:
        assert job.dtm
        reader = inspect_clouds if is_cloud(job.dtm) else open_elevation
        return reader([job.dtm], plots, settings.changed(height_unit=name))

    terrain = open_terrain(None)
    first = theirs = _unit(terrain)
    if theirs.origin == "guessed" and settings.height_unit:
        theirs = theirs._replace(metres=unit.metres)
    levels = _level(files), _level(terrain)
    (own, other), mixed_up = agreeing_units(levels, (unit, theirs))
    notes += [
        f"{path.name} states no unit of height. It was read in {found.name}, in which the flights agree."
        for path, found, guess in ((paths[0], own, unit), (job.dtm, other, theirs))
        if found.metres != guess.metres
    ]
    if own.metres != unit.metres:
        files = opener(paths, plots, settings.changed(height_unit=own.name))
    if other.metres != first.metres:
        terrain = open_terrain(other.name)
    return Inputs(files, own, terrain, mixed_up or (unsure and own.origin == "guessed"), notes)


def agreeing_units(
    levels: tuple[float, float], units: tuple[HeightUnit, HeightUnit]
) -> tuple[list[HeightUnit], bool]:
    """The units in which two typical elevations of one field agree, and whether that stays in doubt.

    Only a guessed unit may change, and it counts as checked if the other is known or differs from it.
    """

    def gap(pair: Sequence[float]) -> float:
        return abs(levels[0] * pair[0] - levels[1] * pair[1])

    guesses = [unit.metres for unit in units]
    options = [
        (u.metres, FOOT if u.metres == 1 else 1.0) if u.origin == "guessed" else (u.metres,) for u in units
    ]
    single_changes = [pair for pair in product(*options) if guesses[0] == pair[0] or guesses[1] == pair[1]]
    # Where either change would fit, metres are the likelier.
    best = min(single_changes, key=lambda pair: (gap(pair) >= _FITS_SHARE * gap(guesses), -pair.count(1)))
    fits = gap(guesses) > _LEAST_GAP_M and gap(best) < _FITS_SHARE * gap(guesses)
    if fits and guesses == [1, 1] and gap(guesses) < _GEOID_M:
        return list(units), True
    chosen = best if fits else guesses
    told = fits or any(unit.origin != "guessed" for unit in units) or guesses[0] != guesses[1]
    return [
        HeightUnit(m, "checked") if told and u.origin == "guessed" else u
        for m, u in zip(chosen, units, strict=True)
    ], False
