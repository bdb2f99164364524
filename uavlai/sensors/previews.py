"""A sensor's classified pixels or points, as the report, the 3D view and other sensors get them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyproj
import shapely

from uavlai.errors import InputError
from uavlai.methods.geometry.tiles import cell_centres
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.piece import Piece

MOST_PLOT_POINTS = 5_000_000


class PixelPreview(NamedTuple):
    """How an image sensor shows its plant mask.

    Parameters
    ----------
    classifier : callable
        `classifier(opened, settings, measured)` gets the flight's Measurement, and returns a function from
        a Piece to its three colours as (rows, cols, 3) and its plant pixels as (rows, cols). The colours
        start from 0 for black, and are scaled so that the brightest are white.
    caption : str
        What the pictures show.
    halo : int
        How many pixels away a pixel can change the mask.

    Examples
    --------
    >>> from uavlai import PixelPreview
    >>> def cool(opened, settings, measured):
    ...     return lambda piece: (piece.values.repeat(3, axis=-1), piece.inside & (piece.values[..., 0] < 25))
    >>> PixelPreview(cool, "Temperature. Pixels under 25 °C are leaves.").halo
    0
    """

    classifier: Callable[[Any, Any, Any], Callable[[Piece], tuple[np.ndarray, np.ndarray]]]
    caption: str
    halo: int = 0


class Bands(NamedTuple):
    """A flight's rasters, with the title, units and band coordinates that `clip` gives their values.

    `coords` is empty for a single band.
    """

    mosaic: Mosaic
    title: str
    units: str
    coords: dict[str, Any]


class Imagery(NamedTuple):
    """A flight's mosaic, and the step that gives a piece's colours and plant pixels."""

    mosaic: Mosaic
    classify: Callable[[Piece], tuple[np.ndarray, np.ndarray]]
    halo: int


@dataclass(frozen=True)
class PlotCloud:
    """One plot's points in metres, with their `height` above the terrain and their ASPRS class as `kind`.

    `terrain` is by `terrain_y` and `terrain_x`, with NaN outside the plot.
    """

    crs: pyproj.CRS
    outline: shapely.Geometry
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    height: np.ndarray
    kind: np.ndarray
    terrain_x: np.ndarray
    terrain_y: np.ndarray
    terrain: np.ndarray

    @classmethod
    def of(
        cls,
        crs: pyproj.CRS,
        outline: shapely.Geometry,
        parts: Sequence[Sequence[np.ndarray]],
        terrain_at: Callable[[np.ndarray, np.ndarray], np.ndarray],
        cell_m: float,
    ) -> PlotCloud:
        """From parts that each hold x, y, z, height and kind."""
        x, y, z, height, kind = np.hstack([np.empty((5, 0)), *parts])
        east, north = cell_centres(outline.bounds, cell_m) if parts else np.empty((2, 0))
        cells = [axis.ravel() for axis in np.meshgrid(east, north)]
        soil = np.where(shapely.contains_xy(outline, *cells), terrain_at(*cells), np.nan)
        terrain = soil.reshape(len(north), len(east))
        return cls(crs, outline, x, y, z, height, kind.astype(np.uint8), east, north, terrain)


def check_drawable(points: float) -> None:
    """Refuse to gather more points of one plot than a picture can hold."""
    if points > MOST_PLOT_POINTS:
        raise InputError(
            f"A plot with over {MOST_PLOT_POINTS:,} points is too large to draw. Give a smaller polygon."
        )


class PointPreview(NamedTuple):
    """How a height sensor shows its points.

    `clouds(opened, plots, settings, job, only)` classifies the plots at the positions `only`. It gets all
    the plots, since the terrain depends on them. A cross-section is at most `widest_strip_m` wide.
    """

    clouds: Callable[..., list[PlotCloud]]
    caption: str
    widest_strip_m: float
