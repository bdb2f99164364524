"""The parts of a surface that lie as even along the rows as tilled soil does, and those that lie lowest."""

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.furrows import lower_plane
from uavlai.methods.terrain.patches import patches
from uavlai.methods.terrain.rules import RULES

# A quarter of all second differences of normal noise are below this many deviations.
_QUARTILE_BEND = 0.78


def even_nodes(grid: Grid, tops: np.ndarray, tilt: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The nodes at which the surface runs straight and level along the rows, and across; and its noise in m.

    `tilt` is the land's rise over one step along and across. Terraces are level, and other land is tilted.
    """
    bends = abs(np.diff(tops[:, ::3], 2, axis=0))
    bends = bends[np.isfinite(bends)]
    noise = (
        min(float(np.quantile(bends, 0.25)) / _QUARTILE_BEND, RULES.roughest_soil_m) if len(bends) else 0.0
    )
    turned = Grid(grid.origin, grid.steps[::-1], grid.shape[::-1])
    across = _even(
        turned, np.ascontiguousarray(tops.T), tilt[1], noise, (RULES.even_across_m, turned.steps[1] / 4)
    )
    return _even(grid, tops, tilt[0], noise, (grid.steps[0] / 4, RULES.even_across_m)), across.T, noise


def _even(
    grid: Grid, tops: np.ndarray, tilt: float, noise: float, reach_m: tuple[float, float]
) -> np.ndarray:
    """Along the first axis, the slope is small at the node and around it, and so is the bend.

    A closed canopy is even here and there too, but billows over a longer stretch.
    """
    before, after = _neighbours(tops, 1)
    bend, rise = abs(before + after), (after - before) / 2
    known, limit = np.isfinite(bend), (RULES.even_slope * grid.steps[0]) ** 2 + noise**2
    squared = np.where(known, np.minimum(np.minimum(rise**2, (rise - tilt) ** 2), 4 * limit), 0)
    even = (
        (grid.mean(squared, known, *reach_m) < limit)
        & (squared < 2 * limit)
        & (bend < RULES.even_bend_m + 5 * noise)
    )
    before, after = _neighbours(tops, grid.reach(RULES.roughness_lag_m)[0])
    # Where the stretch runs into a crop, it says nothing.
    told = np.maximum(abs(before), abs(after)) < RULES.covered_m
    billowing = told * ((abs(before + after) / 2 > RULES.even_bend_m + noise) - RULES.billowing_share)
    return even & (grid.blur(billowing, RULES.roughness_lag_m) < 1)


def _neighbours(tops: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """How much higher the nodes so many steps before and after each node lie."""
    padded = np.pad(tops, ((lag, lag), (0, 0)), constant_values=np.nan)
    return padded[: -2 * lag] - tops, padded[2 * lag :] - tops


def even_patches(
    grid: Grid,
    tops: np.ndarray,
    tilt: np.ndarray,
    even: np.ndarray,
    beside: np.ndarray,
    free: np.ndarray,
    noise: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Numbers for the large patches of even nodes, and the even nodes that have the slopes of soil.

    A patch can climb a ridge where the nodes are `free`, and elsewhere only gentle land. Nodes that are even
    only across the rows, as `beside` a step or a track in an alley, join a patch that they are level with.
    """
    slopes = []
    for axis, step in enumerate(grid.steps):
        rise = np.diff(tops, axis=axis, append=np.nan)
        slopes.append((np.minimum(abs(rise), abs(rise - tilt[axis])) - 2 * noise) / step)
    level, gentle = slopes[0] < RULES.even_slope / 2, slopes[1] < RULES.steepest_soil
    across = np.where(free & np.roll(free, -1, 1), gentle, slopes[1] < RULES.even_slope)
    members = even | beside & (level | np.roll(level, 1, 0))
    labels = patches(members, even & np.roll(even, -1, 0) | level, across)
    large = np.bincount(labels.ravel()) * grid.cell_area > RULES.least_patch_m2
    return labels * large[labels], even & gentle


def lowest_patches(grid: Grid, tops: np.ndarray, labels: np.ndarray, unsown: np.ndarray) -> np.ndarray:
    """The nodes of the patches that touch the lower envelope of all, or of the wide unsown ones.

    The second envelope passes over ditches and wheel tracks.
    """
    area, share = RULES.first_patch
    labels = (
        labels
        * (np.bincount(labels.ravel()) > min(area / grid.cell_area, share * np.isfinite(tops).sum()))[labels]
    )
    outside = labels * unsown
    wide = outside > 0
    for axis, reach in enumerate(grid.reach(RULES.wide_m / 2)):
        wide &= (np.roll(outside, reach, axis) == labels) & (np.roll(outside, -reach, axis) == labels)
    chosen, (x, y) = np.zeros(labels.max() + 1, bool), grid.nodes()
    for members in (labels > 0, wide):
        nodes = np.flatnonzero(members)[:: RULES.envelope_stride]
        if len(nodes):
            touching = _on_envelope(x[nodes], y[nodes], tops.ravel()[nodes], grid.steps[0])
            chosen[labels.ravel()[nodes[touching]]] = True
    return chosen[labels]


def _on_envelope(x: np.ndarray, y: np.ndarray, z: np.ndarray, step_m: float) -> np.ndarray:
    """Which points touch a very flat dome that is slid along the underside of them all."""
    grid = Grid.over((x.min(), y.min(), x.max(), y.max()), max(2 * RULES.cell_m, step_m))
    cells = grid.cells(x, y)

    def lowest(heights: np.ndarray) -> np.ndarray:
        lows = np.full(grid.shape, np.inf)
        np.minimum.at(lows.ravel(), cells, heights)
        return lows

    # On a slope a cell's lowest point lies at its lower edge, so the plane is fitted twice.
    for _ in range(2):
        z = z - grid.read(lower_plane(grid, lowest(z)), x, y)
    envelope = lowest(z)
    for sign in (1, 1, -1, -1):
        places = np.arange(len(envelope)) * grid.steps[0]
        dome = (places[:, None] - places) ** 2 / (2 * RULES.envelope_radius_m)
        envelope = sign * (sign * envelope[:, None] + dome[:, :, None]).min(axis=0).T
    return z < envelope.ravel()[cells] + RULES.layer_m
