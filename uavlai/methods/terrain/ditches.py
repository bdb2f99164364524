"""A straight ditch that crosses the rows at a slant, which bridges along and across them would miss."""

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.alleys import line_mean, trial_nodes
from uavlai.methods.terrain.patches import running
from uavlai.methods.terrain.rules import RULES

# Its direction is sought in steps of so many radians, and then ten times finer, twice.
_TURN = 0.02
_ROUNDS = 3


def slanting_ditch(grid: Grid, tops: np.ndarray, soil: np.ndarray, sown: np.ndarray) -> np.ndarray | None:
    """Its depth in m at every node, if it shows in the `soil` around the trial and the crop dips with it."""
    headland = ~running(np.maximum, trial_nodes(grid, sown)[1], (grid.reach(RULES.widest_foot_m)[0], 0))
    if not (soil & headland).any():
        return None
    depth, land = _below_land(grid, tops, soil & headland)
    deep = headland & (depth > RULES.least_ditch_m)
    if deep.sum() * grid.cell_area < RULES.even_patch_m2:
        return None
    depth -= grid.mean(np.where(land, depth, 0), land, RULES.half_bed_m, RULES.half_bed_m)
    # A guard crop is no part of the cross-section. Its straight wall would pass for a bank.
    near = headland & (depth > -RULES.ridge_heights_m[1])
    near &= running(np.maximum, deep, grid.reach(RULES.bank_m / 2))
    ditch = _Sections(_places(grid, *np.nonzero(near)), depth[near], grid.steps[1])

    angle = max(np.arange(0, np.pi, _TURN), key=ditch.focus)
    if abs(np.sin(angle)) < 2 * RULES.direction_error - _TURN:
        return None
    for step in (_TURN / 10, _TURN / 100):
        angle = min(angle + step * np.arange(-9, 10), key=ditch.misfit)
    if abs(np.sin(angle)) < 2 * RULES.direction_error or ditch.misfit(angle) > RULES.ditch_misfit:
        return None
    found = ditch.depth_at(_places(grid, *np.indices(grid.shape)), angle).astype(np.float32)
    # It may be piped under the trial.
    axis = int(abs(np.tan(angle)) < 1)
    lag = grid.reach(RULES.bank_m / 2)[axis]
    fall, dip = (np.roll(values, lag, axis) - values for values in (found, np.where(sown, -tops, np.nan)))
    banks = np.isfinite(dip) & (abs(fall) > RULES.least_ditch_m)
    return found if not banks.any() or np.median(dip[banks] / fall[banks]) > RULES.ditch_followed else None


def _places(grid: Grid, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return rows * grid.steps[0] + 1j * columns * grid.steps[1]


class _Sections:
    """Depths at some places (along + 1j * across, in m), seen end on from any angle in strips of a width."""

    def __init__(self, places: np.ndarray, depths: np.ndarray, strip_m: float) -> None:
        self.places, self.depths, self.strip_m = places, depths, strip_m

    def _strips(self, angle: float) -> tuple[np.ndarray, np.ndarray]:
        aside = (self.places * np.exp(-1j * angle)).imag
        return aside, ((aside - aside.min()) / self.strip_m).astype(int)

    def focus(self, angle: float) -> float:
        """Greatest where the deep places line up."""
        return float(np.sum(np.bincount(self._strips(angle)[1], self.depths) ** 2))

    def depth_at(self, places: np.ndarray, angle: float) -> np.ndarray:
        aside, strips = self._strips(angle)
        counts = np.bincount(strips)
        middles, depths = (
            np.bincount(strips, v)[counts > 0] / counts[counts > 0] for v in (aside, self.depths)
        )
        return np.interp((places * np.exp(-1j * angle)).imag, middles, depths, 0, 0)

    def misfit(self, angle: float) -> float:
        """The share of the depths' variance that one cross-section leaves unexplained."""
        return float(np.mean((self.depths - self.depth_at(self.places, angle)) ** 2) / self.depths.var())


def _below_land(grid: Grid, tops: np.ndarray, soil: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Depths below a plane plus the paths and furrows along the rows, and the soil that lies near that."""
    heights, land, lines = np.nan_to_num(tops), soil, np.zeros(grid.shape[1])
    for _ in range(_ROUNDS):
        above = heights - grid.plane(heights - lines, land * 1.0)
        lines = line_mean(above, land)
        land = soil & (lines - above < RULES.least_ditch_m / 2)
    return np.where(np.isnan(tops), np.nan, lines - above), land
