"""The parts of a surface that lie as even along the rows as tilled soil does, and those that lie lowest.

All heights here have had the land's usual slope taken off.
"""

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.furrows import lower_plane
from uavlai.methods.terrain.patches import patches, sliding_sum
from uavlai.methods.terrain.rules import RULES

# A quarter of all second differences of normal noise are below this many deviations.
_QUARTILE_BEND = 0.78


def surface_noise(tops: np.ndarray) -> float:
    """The deviation in m from node to node along the rows, where the surface is smoothest."""
    bends = abs(np.diff(tops[:, ::3], 2, axis=0))
    bends = bends[np.isfinite(bends)]
    return min(float(np.quantile(bends, 0.25)) / _QUARTILE_BEND, RULES.roughest_soil_m) if len(bends) else 0.0


def even_nodes(grid: Grid, tops: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """The nodes at which the surface runs straight and level along the rows, and those for across."""
    across = _even(
        np.ascontiguousarray(tops.T), grid.steps[::-1], noise, (grid.reach(RULES.even_across_m)[1], 0)
    )
    return _even(tops, grid.steps, noise, (0, grid.reach(RULES.even_across_m)[1])), across.T


def _even(tops: np.ndarray, steps: tuple[float, float], noise: float, reach: tuple[int, int]) -> np.ndarray:
    """Along the first axis, the slope is small at the node and around it, and so is the bend.

    A closed canopy is even here and there too, but billows over a longer stretch.
    """
    before, after = neighbours(tops, 1)
    limit = (RULES.even_slope * steps[0]) ** 2 + noise**2
    # A node at twice the slope counts for no more than that, or the wall of a crop would spoil its foot.
    excess = np.fmin((after - before) ** 2 * (0.25 / limit), 4) - 1
    even = (excess < 1) & (sliding_sum(excess * np.isfinite(after - before), reach) < 0)
    even &= abs(before + after) < RULES.even_bend_m + RULES.bend_deviations * noise
    lag, beside = (max(round(RULES.billow_m / step), 1) for step in steps)
    before, after = neighbours(tops, lag)
    told = np.maximum(abs(before), abs(after)) < RULES.crop_step_m
    billowing = (abs(before + after) > 2 * (RULES.even_bend_m + noise)) - np.float32(RULES.billowing_share)
    return even & (sliding_sum(told * billowing, (lag, beside)) < 1)


def neighbours(tops: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """How much higher the nodes so many steps before and after each node lie."""
    padded = np.pad(tops, ((lag, lag), (0, 0)), constant_values=np.nan)
    return padded[: -2 * lag] - tops, padded[2 * lag :] - tops


def bends_along(grid: Grid, tops: np.ndarray, half_m: float) -> np.ndarray:
    """By how many m each node lies above a line along the rows that reaches `half_m` each way."""
    return -np.add(*neighbours(tops, grid.reach(half_m)[0])) / 2


def tufts(grid: Grid, tops: np.ndarray, along_m: float, across_m: float) -> np.ndarray:
    """By how many m a node's bend along the rows differs from that of one beside it.

    Ridges cancel along the rows, and then steps and tracks across them.
    """
    return abs(neighbours(bends_along(grid, tops, along_m).T, grid.reach(across_m)[1])[0].T)


def usual_size(bends: np.ndarray) -> float:
    """The median size of those that are known, or 0."""
    sizes = abs(bends[np.isfinite(bends)][:: RULES.envelope_stride])
    return float(np.median(sizes)) if len(sizes) else 0.0


def even_patches(
    grid: Grid, tops: np.ndarray, even: np.ndarray, beside: np.ndarray, free: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Numbers for the large patches of even nodes, and the even nodes that have the slopes of soil.

    A patch can climb a ridge where the nodes are `free`, and elsewhere only gentle land. Nodes that are even
    only across the rows, as `beside` a step or a track in an alley, join a patch that they are level with.
    """
    slopes = [
        (abs(np.diff(tops, axis=axis, append=np.float32(np.nan))) - 2 * noise) / step
        for axis, step in enumerate(grid.steps)
    ]
    level, gentle = slopes[0] < RULES.even_slope / 2, slopes[1] < RULES.steepest_soil
    across = (slopes[1] < RULES.even_slope) | gentle & free & np.roll(free, -1, 1)
    members = even | beside & (level | np.roll(level, 1, 0))
    labels = patches(members, even & np.roll(even, -1, 0) | level, across)
    large = np.bincount(labels.ravel()) * grid.cell_area > RULES.even_patch_m2
    return labels * large[labels], even & gentle


def lowest_patches(grid: Grid, tops: np.ndarray, labels: np.ndarray, unsown: np.ndarray) -> np.ndarray:
    """The nodes of the patches that touch the lower envelope of all, or of the wide unsown ones.

    The second envelope passes over ditches and wheel tracks.
    """
    area, share = RULES.first_patch
    large = np.bincount(labels.ravel()) > min(area / grid.cell_area, share * np.isfinite(tops).sum())
    large[0] = False
    members = large[labels]
    wide = members & unsown
    outside = labels * wide
    for axis, reach in enumerate(grid.reach(RULES.wide_m / 2)):
        wide &= (np.roll(outside, reach, axis) == labels) & (np.roll(outside, -reach, axis) == labels)
    samples = (np.flatnonzero(marked)[:: RULES.envelope_stride] for marked in (members, wide))
    touching = np.concatenate([on_envelope(grid, tops, nodes) for nodes in samples])
    return (np.bincount(labels.ravel()[touching], minlength=len(large)) > 0)[labels]


def on_envelope(grid: Grid, tops: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Those of some nodes that touch a very flat dome that is slid along the underside of them all."""
    if not len(nodes):
        return nodes
    x, y = np.divmod(nodes, grid.shape[1]) * np.array(grid.steps)[:, None]
    z = tops.ravel()[nodes].astype(float)
    coarse = Grid.over((x.min(), y.min(), x.max(), y.max()), max(RULES.envelope_cell_m, grid.steps[0]))
    cells = coarse.cells(x, y)

    def lowest(heights: np.ndarray) -> np.ndarray:
        lows = np.full(coarse.shape, np.inf)
        np.minimum.at(lows.ravel(), cells, heights)
        return lows

    # On a slope a cell's lowest point lies at its lower edge, so the plane is fitted twice.
    for _ in range(2):
        z = z - coarse.read(lower_plane(coarse, lowest(z)), x, y)
    envelope = lowest(z)
    for sign in (1, 1, -1, -1):
        places = np.arange(len(envelope)) * coarse.steps[0]
        dome = (places[:, None] - places) ** 2 / (2 * RULES.envelope_radius_m)
        envelope = sign * (sign * envelope[:, None] + dome[:, :, None]).min(axis=0).T
    return nodes[z < envelope.ravel()[cells] + RULES.envelope_touch_m]
