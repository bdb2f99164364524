"""A smooth trend over the field, as the terms of a mixed model.

The trend is a tensor product of cubic P-splines with second-order penalties, split as in Rodriguez-Alvarez,
Boer, van Eeuwijk and Eilers (2018). For row position r and column position c,

    f(r, c) = a r + b c + d r c + f1(r) + f2(c) + c h1(r) + r h2(c) + f3(r, c)

The first three parts are fixed. Each of the other five is random, with a variance of its own.
"""

from typing import NamedTuple

import numpy as np

from uavlai.trials.matrix import Term

PLANE = "plane"
# A spline has a segment per row or column of plots, up to this many.
_MOST_SEGMENTS = 200
# A wave's prior variance falls with the fourth power of its frequency, so the smoothest waves carry nearly
# all of a large field's trend. Only so many are kept along an axis, and over the surface.
_MOST_WAVES, _MOST_SURFACE_WAVES = 40, 200
# A curve through fewer rows or columns cannot be told from their own effects.
_FEWEST_LINES = 4


class _Axis(NamedTuple):
    """Centred positions, and how many distinct ones there are."""

    name: str
    position: np.ndarray
    lines: int

    def waves(self, coarseness: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The penalised part of the basis at each plot, smoothest first, and each column's penalty."""
        segments = 2 * -(-min(self.lines, _MOST_SEGMENTS) // 2) // coarseness
        differences = np.diff(np.eye(segments + 3), 2, axis=0)
        penalties, vectors = np.linalg.eigh(differences.T @ differences)
        kept = slice(2, 2 + _MOST_WAVES)
        return cubic_basis(self.position, segments) @ vectors[:, kept], penalties[kept]


def cubic_basis(position: np.ndarray, segments: int) -> np.ndarray:
    """Cubic B-splines on equal segments that span the positions: `segments` + 3 columns."""
    scaled = (position - position.min()) / np.ptp(position) * segments
    distance = np.abs(scaled[:, None] - np.arange(-1, segments + 2))
    return ((2 - distance).clip(0) ** 3 - 4 * (1 - distance).clip(0) ** 3) / 6


def trend_terms(positions: np.ndarray, one_variance: bool = False) -> list[Term]:
    """The trend at positions (plots x 2: row, column). Every column is centred, so its mean is zero.

    With `one_variance`, the random parts are one term.
    """
    axes = [
        _Axis(name, (position - (position.min() + position.max()) / 2) / np.ptp(position), lines)
        for name, position in zip(("row", "column"), positions.T, strict=True)
        if (lines := len(np.unique(position))) > 1
    ]
    if not axes:
        return []
    plane = [axis.position for axis in axes]
    plane += [plane[0] * plane[1]] if len(axes) == 2 else []
    curved = [axis for axis in axes if axis.lines >= _FEWEST_LINES]
    parts = {}
    for axis in curved:
        waves, penalties = axis.waves()
        parts[f"smooth_{axis.name}"] = waves = waves / np.sqrt(penalties)
        for other in (other for other in axes if other is not axis):
            parts[f"smooth_{axis.name}_by_{other.name}"] = waves * other.position[:, None]
    if len(curved) == 2:
        parts["smooth_surface"] = _surface(*curved)
    if one_variance and parts:
        parts = {"smooth": np.hstack([_standardised(columns) for columns in parts.values()])}
    fixed = Term(PLANE, np.column_stack(plane) - np.mean(plane, axis=1), random=False)
    return [fixed, *(Term(name, _standardised(columns)) for name, columns in parts.items())]


def _standardised(columns: np.ndarray) -> np.ndarray:
    """Centred, and scaled so that the term's variance is what it adds to an average plot's."""
    columns = columns - columns.mean(axis=0)
    return columns / np.sqrt((columns**2).sum(axis=1).mean())


def _surface(rows: _Axis, columns: _Axis) -> np.ndarray:
    """The smooth interaction, on half as many segments."""
    (down, down_penalty), (across, across_penalty) = rows.waves(2), columns.waves(2)
    penalties = np.add.outer(down_penalty, across_penalty)
    smoothest = np.argsort(penalties, axis=None, kind="stable")[:_MOST_SURFACE_WAVES]
    first, second = np.unravel_index(smoothest, penalties.shape)
    return down[:, first] * across[:, second] / np.sqrt(penalties[first, second])
