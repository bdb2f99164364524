"""What a perfect method would find in each plot."""

from dataclasses import replace

import numpy as np
import pandas as pd

from uavlai.simulation.field import EAST, NORTH, Field, Flight
from uavlai.simulation.laser import GROUND, PLANT, STRAY, simulate_points
from uavlai.simulation.scene import Patch, photographed, surface
from uavlai.threads import thread_map

_LEAST_PLANT_M = 0.05


def point_truth(field: Field, flight: Flight, points: np.ndarray | None = None) -> pd.DataFrame:
    """What a perfect method finds in the cloud, from the true classes and the true terrain.

    Parameters
    ----------
    field : Field
        The trial.
    flight : Flight
        How it is recorded.
    points : ndarray, optional
        Those of `simulate_points`, if they are at hand.

    Returns
    -------
    DataFrame
        For each plot `h95` in m, `cover`, and effective `pai` from the beams that reached the soil.

    Examples
    --------
    >>> from uavlai.simulation import Field, Flight, point_truth
    >>> field = Field(plots=1, columns=1, rows=2, plot_length=2, margin=1, lai=2, height=0.5)
    >>> point_truth(field, Flight()).h95.round(1).tolist()
    [0.5]
    """
    table = pd.DataFrame(simulate_points(field, flight) if points is None else points)
    table = table[table.kind != STRAY]
    share = table.share.astype(float)
    plot = field.plot_at(table.x - EAST - flight.shift[0], table.y - NORTH - flight.shift[1])
    gap = share.where(table.kind == GROUND, 0).groupby(plot).sum() / share.groupby(plot).sum()
    cosine = np.cos(np.radians(table.scan_angle)).groupby(plot).mean()
    return field.traits[["plot_id"]].assign(
        h95=(table.z - table.terrain).where(table.kind == PLANT).groupby(plot).quantile(0.95),
        cover=(table.kind == PLANT).groupby(plot).mean(),
        pai=2 * cosine * np.log(1 / gap.where(gap > 0)),
    )


def surface_truth(field: Field, flight: Flight) -> pd.DataFrame:
    """What a perfect method finds in the surface model, given the true terrain.

    Parameters
    ----------
    field : Field
        The trial.
    flight : Flight
        How it is recorded.

    Returns
    -------
    DataFrame
        For each plot `h95` in m and `cover`, of the pixels more than 5 cm above the soil.

    Examples
    --------
    >>> from uavlai.simulation import Field, Flight, surface_truth
    >>> field = Field(plots=1, columns=1, rows=2, plot_length=2, margin=1, lai=2, height=0.5)
    >>> surface_truth(field, Flight()).h95.round(1).tolist()
    [0.4]
    """
    west, south, east, north = field.extent
    pixel = flight.surface_pixel
    patch = Patch(west, north, pixel, int((north - south) / pixel), int((east - west) / pixel))
    height = photographed(field, patch, flight.smear) - photographed(
        replace(field, lai=0), patch, flight.smear
    )
    plot = field.plot_at(*patch.centres())
    heights = pd.Series(height[plot >= 0]).where(lambda heights: heights > _LEAST_PLANT_M)
    return field.traits[["plot_id"]].assign(
        h95=heights.groupby(plot[plot >= 0]).quantile(0.95),
        cover=heights.notna().groupby(plot[plot >= 0]).mean(),
    )


def image_cover(field: Field) -> np.ndarray:
    """The share of each plot that leaves hide from straight above, in sun or shade.

    Parameters
    ----------
    field : Field
        The trial.

    Returns
    -------
    ndarray
        A fraction per plot, from rays 1 cm apart.

    Examples
    --------
    >>> from uavlai.simulation import Field, image_cover
    >>> field = Field(plots=1, columns=1, rows=2, plot_length=2, margin=1, lai=2, height=0.5)
    >>> bool(0.4 < image_cover(field)[0] < 0.7)
    True
    """

    def cover(plot: int) -> float:
        (west, south), (east, north) = field.rings[plot].min(axis=0), field.rings[plot].max(axis=0)
        patch = Patch(float(west), float(north), 0.01, int(100 * (north - south)), int(100 * (east - west)))
        return surface(field, patch)[1][field.plot_at(*patch.centres()) == plot].mean()

    return np.array(list(thread_map(cover, range(field.plots))))
