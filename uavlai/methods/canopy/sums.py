"""Plots' canopies from heights above the terrain, in sums that add up over the parts of a large plot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uavlai.compiled import kernel

PERCENTILES = (50, 75, 90, 95)
TALLEST_M = 150.0

# Sums over a part's points. `near_threshold` counts those that the terrain's error could move across the
# plant threshold, and `near_weight` is their weight. `error` sums that error, and `top_error` does so with
# the weights in `top_weight`: squared plant heights, since the upper percentiles rest on the tallest.
# `sunk` counts the points that lie as far below the terrain as plants must lie above it.
_COUNTS = "points", "plant_points", "near_threshold", "sunk"
_SUMS = "summed_height", "ground_weight", "near_weight", "error", "top_error", "top_weight"
_TOTALS = np.dtype([(name, float) for name in _COUNTS + _SUMS])


@dataclass(frozen=True)
class Canopies:
    """Parts of the `plots` at some positions, each with its `totals` by name, its `lowest` and its `top`.

    A part has `sizes` entries in the histogram of the plant points, whose `counts` and `weights` are by
    height in whole `millimetres`.
    """

    plots: np.ndarray
    totals: dict[str, np.ndarray]
    lowest: np.ndarray
    top: np.ndarray
    sizes: np.ndarray
    millimetres: np.ndarray
    counts: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls,
        plots: np.ndarray,
        starts: np.ndarray,
        height: np.ndarray,
        over: np.ndarray,
        error: np.ndarray,
        weight: np.ndarray,
        extremes: tuple[np.ndarray, np.ndarray],
        more: dict[str, np.ndarray],
        scale: float = 1.0,
    ) -> Canopies:
        """Part n has the points from `starts[n]` up to `starts[n + 1]`, each standing for `scale` points.

        `over` is how far in m each lies above the plant threshold, and `error` how far off the terrain may
        be beneath it. `more` are further totals.
        """
        totals, sizes = np.zeros(len(plots), _TOTALS), np.zeros(len(plots), np.int64)
        tallest = int(min(max(height.max(initial=0), 0), TALLEST_M) * 1000) + 2
        room = min(len(height), tallest * len(plots))
        millimetres, entries = np.empty(room, np.int32), np.empty((2, room), np.float32)
        used = _count(
            starts, height, over, error, weight, np.zeros((tallest, 2)), totals, sizes, millimetres, entries
        )
        counts, weights = entries[:, :used] * np.float32(scale)
        sums = {name: totals[name] for name in _COUNTS + _SUMS} | more
        sums = {name: values * scale for name, values in sums.items()}
        return cls(plots, sums, *extremes, sizes, millimetres[:used].copy(), counts, weights)

    @classmethod
    def joined(cls, parts: Sequence[Canopies]) -> Canopies:
        """With one part for each plot, in order of position."""

        def chain(name: str) -> np.ndarray:
            return np.concatenate([getattr(part, name) for part in parts])

        plots, owner = np.unique(chain("plots"), return_inverse=True)
        totals = {
            name: np.bincount(owner, np.concatenate([part.totals[name] for part in parts]))
            for name in parts[0].totals
        }
        lowest, top = np.full(len(plots), np.inf), np.full(len(plots), -np.inf)
        np.minimum.at(lowest, owner, chain("lowest"))
        np.maximum.at(top, owner, chain("top"))
        keys = np.repeat(owner, chain("sizes")) * int(2000 * TALLEST_M) + chain("millimetres")
        order = np.argsort(keys, kind="stable")
        sizes = np.bincount(owner, chain("sizes")).astype(np.int64)
        entries = (chain(name)[order] for name in ("millimetres", "counts", "weights"))
        return cls(plots, totals, lowest, top, sizes, *entries)

    def __getitem__(self, chosen: np.ndarray) -> Canopies:
        """The parts that are marked."""
        entries = np.repeat(chosen, self.sizes)
        return Canopies(
            self.plots[chosen],
            {name: values[chosen] for name, values in self.totals.items()},
            *(values[chosen] for values in (self.lowest, self.top, self.sizes)),
            *(values[entries] for values in (self.millimetres, self.counts, self.weights)),
        )

    def percentiles(self) -> np.ndarray:
        """Per part, the heights in m at `PERCENTILES` of the plant points, interpolated as NumPy does."""
        below = np.r_[0, self.counts.cumsum(dtype=float)]
        ends = self.sizes.cumsum()
        before, count = below[ends - self.sizes, None], (below[ends] - below[ends - self.sizes])[:, None]
        ranks = (count - 1).clip(0) * np.array(PERCENTILES) / 100
        heights = np.r_[self.millimetres, 0]
        low, high = (
            heights[np.minimum(below.searchsorted(before + side(ranks), "right"), ends[:, None]) - 1]
            for side in (np.floor, np.ceil)
        )
        return np.where(count > 0, (low + (high - low) * (ranks % 1)) / 1000, 0.0).round(5)

    def optical_depths(self, layer_m: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For every layer of every part with ground returns: the part, the layer from 0, and its depth.

        The depth is ln(weight below the layer's top / weight below its bottom), so a part's layers add up
        to -ln(ground weight / all weight).
        """
        ground, owner = self.totals["ground_weight"], np.repeat(np.arange(len(self.plots)), self.sizes)
        layer = (self.millimetres / (1000 * layer_m) + 1e-9).astype(int)
        layers = np.where((self.sizes > 0) & (ground > 0), np.r_[layer, 0][self.sizes.cumsum() - 1] + 1, 0)
        firsts, lit = layers.cumsum() - layers, ground[owner] > 0
        weights = np.bincount((firsts[owner] + layer)[lit], self.weights[lit], layers.sum())
        part = np.repeat(np.arange(len(layers)), layers)
        below = ground[part] + pd.Series(weights).groupby(part).cumsum().to_numpy()
        return part, np.arange(len(part)) - firsts[part], -np.log1p(-weights / below)


@kernel
def _count(
    starts: np.ndarray, height: np.ndarray, over: np.ndarray, error: np.ndarray, weight: np.ndarray,
    histogram: np.ndarray, totals: np.ndarray, sizes: np.ndarray, millimetres: np.ndarray,
    entries: np.ndarray,
) -> int:  # fmt: skip
    used = 0
    for part in range(len(sizes)):
        ground = near = near_weight = errors = top_error = top_weight = sunk = 0.0
        highest = np.uint32(0)
        for signed in range(starts[part], starts[part + 1]):
            point = np.uint64(signed)
            plant = 1.0 if over[point] > 0 else 0.0
            clipped = min(max(height[point], 0.0), TALLEST_M) * plant
            level = np.uint32(clipped * 1000 + 0.5)
            histogram[level, 0] += plant
            histogram[level, 1] += weight[point] * plant
            highest = max(highest, level)
            ground += weight[point] * (1 - plant)
            movable = 1.0 if abs(over[point]) < error[point] else 0.0
            near += movable
            sunk += 2 * height[point] < over[point]
            near_weight += movable * weight[point]
            errors += error[point]
            top_error += error[point] * clipped**2
            top_weight += clipped**2
        total = totals[part]
        total.points, total.ground_weight = starts[part + 1] - starts[part], ground
        total.near_threshold, total.near_weight, total.sunk = near, near_weight, sunk
        total.error, total.top_error, total.top_weight = errors, top_error, top_weight
        for step in range(np.int64(highest) + 1):
            level = np.uint32(step)
            count = histogram[level, 0]
            if count:
                millimetres[used], entries[0, used], entries[1, used] = level, count, histogram[level, 1]
                histogram[level, 0] = histogram[level, 1] = 0
                total.plant_points += count
                total.summed_height += count * level / 1000
                sizes[part] += 1
                used += 1
    return used
