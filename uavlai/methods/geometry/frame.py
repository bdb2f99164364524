"""A plot's own axes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import shapely


class PlotFrame(NamedTuple):
    """The smallest rectangle around a plot: its middle, unit vectors along and across, and its sides in m."""

    middle: np.ndarray
    axes: np.ndarray
    size: np.ndarray

    @classmethod
    def of(cls, outline: shapely.Geometry) -> PlotFrame:
        corners = shapely.get_coordinates(shapely.oriented_envelope(outline))[:4]
        short, long = sorted(np.diff(corners[:3], axis=0), key=lambda side: np.hypot(*side))
        east, north = long / np.hypot(*long) * (1 if long[0] >= 0 else -1)
        size = np.array([np.hypot(*long), np.hypot(*short)])
        return cls(corners.mean(axis=0), np.array([[east, north], [-north, east]]), size)

    def local(self, points: np.ndarray) -> np.ndarray:
        """Rows of x and y as metres along and across, from the middle."""
        return (points - self.middle) @ self.axes.T


def rectangles(outlines: np.ndarray) -> tuple[np.ndarray, complex]:
    """The corners of each plot's smallest rectangle as x + iy, and the unit step along their usual axis."""
    rings = shapely.get_exterior_ring(shapely.oriented_envelope(outlines))
    corners = shapely.get_coordinates(rings).reshape(len(outlines), 5, 2)[:, :4] @ [1, 1j]
    sides = corners[:, 1] - corners[:, 0]
    # Four times the angle is the same for all four sides of a rectangle.
    return corners, np.exp(0.25j * np.angle(((sides / np.abs(sides)) ** 4).sum()))
