"""Whether the sensors of one flight lie on each other. The plots cannot fit two that lie apart."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavlai.columns import FLAGS, join_flags
from uavlai.methods.alignment.fit import NOTABLE_SHIFT_M, UNLIKE_ERROR_M
from uavlai.methods.alignment.glance import DETAIL_M, GLANCE_CELLS, glance
from uavlai.readers.crs import metric_crs, reproject
from uavlai.sensors.location import SHIFT_IN_DOUBT, Location, fits, shift_flag, shows_crop
from uavlai.sensors.patches import channel_of, common_cell_m, patch_means, usual_lead
from uavlai.sensors.shift_channel import PatchGrid, Picture
from uavlai.sensors.source import Source
from uavlai.workflows.features import Features

_GLANCES = (0.03, 0.97)  # Shares of the way through the trial. Two places also show a file that is turned.
# Plots that can slide so many m without a change in their means lie in an even crop, and have no alleys.
_HARMLESS_M = 0.3
_GAPS_M = 0.3  # Without plots, it takes this much relief to show that a crop has gaps or alleys.
_SEEN = 0.5  # A sensor that covers this share of a plot has enough of it to match.
_COARSEST_M = 0.5  # Coarser pixels, as a satellite's, show no rows or alleys to match.
_MEANING = (
    "The flight's files may lie 0.1 m or more apart, so that the plots cannot fit all. The notes say why."
)


class Registration:
    """Compares each sensor with the flight's mosaic. Polygons that are not `sown` are the cells of a map."""

    def __init__(self, sources: Mapping[str, Source], sown: bool) -> None:
        self._sources = {name: source for name, source in sources.items() if source.sensor.shift_channel}
        self._lead, self._sown = usual_lead(self._sources) if len(self._sources) > 1 else "", sown
        self._pictures: dict[str, Picture] = {}
        self._glances: dict[tuple[float, bytes], np.ndarray] = {}
        self._found: dict[str, Location | None] = {}

    def compare(self, name: str, picture: Picture | None = None) -> None:
        """Once for each sensor, while it is open. A slow one gives its `picture` while it holds its data."""
        if not self._lead or name not in self._sources or name in self._found:
            return
        if self._lead not in self._pictures:
            self._pictures[self._lead] = self._sources[self._lead].picture()
        if name == self._lead:
            return
        sources = self._sources[name], self._sources[self._lead]
        pictures = picture or sources[0].picture(), self._pictures[self._lead]
        shared = sources[0].plots[pictures[0].plots_covered & pictures[1].plots_covered]
        shared, self._found[name] = shared[~shared.is_empty], None
        if len(shared) and common_cell_m(pictures) <= _COARSEST_M:
            self._found[name] = self._located(sources, pictures, self._glanced(shared, *pictures))

    def _located(
        self, sources: Sequence[Source], pictures: Sequence[Picture], ends: list[np.ndarray]
    ) -> Location | None:
        """None if the shifts that a glance found at the `ends` of the trial settle it."""
        # Coarse pixels show no shift of under half their size.
        least_m, both = max(UNLIKE_ERROR_M, common_cell_m(pictures) / 2), len(ends) == len(_GLANCES)
        if both and np.hypot(*np.transpose(ends)).max() < least_m:
            return None
        if both and (warp_m := math.dist(*ends) / 2) >= least_m:
            return Location((0.0, 0.0), warp_m=warp_m)
        from uavlai.sensors.shift import match_pictures

        found = match_pictures(sources, pictures, sown=self._sown)
        # One end is enough to show a misfit, but it takes both to show that there is none.
        if found.shift is None and any(math.hypot(*end) >= NOTABLE_SHIFT_M for end in ends):
            north, east = np.mean(ends, axis=0).tolist()
            found = found._replace(shift=(east, north), crop_m=None)
        return None if found.shift and not found.warp_m and found.size_m < least_m else found

    def _glanced(self, plots: gpd.GeoDataFrame, picture: Picture, lead: Picture) -> list[np.ndarray]:
        """The shifts that are clear at a glance. The lead is read once for all that cover the same plots."""
        ranked = np.argsort(shapely.bounds(plots.geometry.to_numpy()).sum(axis=1))
        chosen, crs = plots.iloc[ranked[np.multiply(_GLANCES, len(ranked)).astype(int)]], metric_crs(plots)
        middles = shapely.get_coordinates(shapely.centroid(reproject(chosen, crs)))
        cell_m = max(DETAIL_M, picture.pixel_m, lead.pixel_m)
        half_m = GLANCE_CELLS * cell_m / 2
        grid = PatchGrid(
            gpd.GeoSeries(shapely.box(*(middles - half_m).T, *(middles + half_m).T), crs=crs), cell_m
        )
        if (key := (cell_m, middles.tobytes())) not in self._glances:
            self._glances[key] = patch_means(lead, grid)
        pairs = zip(patch_means(picture, grid), self._glances[key], strict=True)
        return [shift for one, other in pairs if (shift := glance(one[0], other[0], cell_m)) is not None]

    def mark(self, features: Features) -> None:
        """Flag every row for each sensor that is in doubt, and say why."""
        for name, found in self._found.items():
            if found and (why := self._doubt(name, found)):
                # Unless the crop shows that the plots fit the mosaic, that may be the one that is off.
                own = found.shift is None or fits(found.crop_m)
                flag = shift_flag(self._sources[name].sensor.prefix) if own else SHIFT_IN_DOUBT
                features.table[FLAGS] = [join_flags([flags, flag]) for flags in features.table[FLAGS]]
                features.run["flags"][flag] = _MEANING
                features.run["notes"].append(
                    f"{why} Lay the files over the plots, and georeference the one that is off."
                )

    def _doubt(self, name: str, found: Location) -> str:
        source = self._sources[name]
        file, lead = source.paths[0].name, self._sources[self._lead].paths[0].name
        if found.warp_m:
            return f"{file} seems to be turned or bent against {lead}, by {found.warp_m:.2f} m."
        if found.shift:
            # A mask that lies beside the heights spoils their terrain, however little the means change.
            harmless_m = 0 if channel_of(name).heights else found.harmless_m
            shadows = ", though its shadows may be the cause" * found.shaded
            return (
                f"{file} seems to lie {found.shift[0]:+z.2f} m east and {found.shift[1]:+z.2f} m north of "
                f"{lead}{shadows}."
            ) * (found.size_m >= max(NOTABLE_SHIFT_M, harmless_m))
        if fits(found.crop_m):
            return ""
        if found.crop_m:
            return f"{file} does not match {lead}, and its crop seems to lie beside the plots."
        coverage = (
            own.measured.table.filter(regex="^qc_.*_coverage$") for own in (source, self._sources[self._lead])
        )
        if not (pd.concat(coverage, axis=1) > _SEEN).all(axis=1).any():
            return ""  # They show different parts of the field.
        uneven = found.harmless_m < _HARMLESS_M if self._sown else found.relief_m > _GAPS_M
        matters = uneven and shows_crop(source.measured, source.sensor.prefix)
        return f"{file} does not match {lead}, and nothing shows that it lies where it should." * matters
