"""Find the terrain under a crop in a laser's cloud."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from uavlai.methods.geometry.grid import Bounds, Grid
from uavlai.methods.geometry.point_order import thinned
from uavlai.methods.terrain.floor import usual_tilt
from uavlai.methods.terrain.grass import grass_nodes
from uavlai.methods.terrain.laser_soil import laser_ground
from uavlai.methods.terrain.low_cells import low_cells, stepped_level
from uavlai.methods.terrain.returns import Returns
from uavlai.methods.terrain.rows import row_pattern
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.terrain import Ground


def cloth_cell(density: float) -> float:
    """A cell, in metres, that is wide enough for a furrow and for a few returns through dense leaves."""
    return RULES.cell_m * max(1.0, math.sqrt(RULES.ridge_density / density))


def find_ground(
    bounds: Bounds,
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    density: float,
    *,
    cell: float | None = None,
    plants: Callable[[Grid], np.ndarray] | None = None,
    always_ask: bool = False,
) -> Ground:
    """The soil under points in a box, at `density` points per m2. `cell` is the spacing of the cloth in m.

    `plants` gives 1 at the nodes that imagery shows as plant, 0 where it shows none, and NaN elsewhere.
    It is asked only where soil is hidden, unless `always_ask`.
    """
    if (stride := round(density / RULES.full_density)) > 1:
        kept = thinned(x, y, stride)
        x, y, z, density = x[kept], y[kept], z[kept], density / stride
    # The sparser the points, the more relief lies between them, and the wider all tolerances must be.
    scale = cloth_cell(density) / RULES.cell_m
    cells = Grid.over(bounds, RULES.spectrum_cell_m * scale)
    cloth = Grid.over(bounds, max(cell or cloth_cell(density), RULES.least_cell_m))
    lows = low_cells(cells, x, y, z, RULES.layer_m * scale)
    furrows = stepped_level(cells, lows, cloth, len(x), scale)
    if density >= RULES.ridge_density:
        angle, spacing = row_pattern(cells, lows - furrows)
        coarser = RULES.coarsening_step * round(
            math.sqrt(RULES.full_density / density) / RULES.coarsening_step
        )
        coarser = min(max(coarser, 1.0), RULES.most_coarsening)
        grid = cells.around(np.isfinite(lows), RULES.along_m * coarser, RULES.across_m * coarser, angle)
    else:
        grid, spacing = Grid.over(bounds, math.sqrt(RULES.sparse_points / density)), 0.0
    level = cells.read(furrows, *grid.nodes()).reshape(grid.shape)
    base = usual_tilt(level, RULES.sag_m * scale / 2)._replace(height=float(level[0, 0]))
    returns, plane = Returns.on(grid, x, y, z, base), base.over(grid.shape)
    level = (level - plane).astype(np.float32)
    nodes = returns.by_node(RULES.node_sharing)
    green = plants(grid) > 0 if plants and always_ask else np.zeros(grid.shape, bool)
    ground = laser_ground(returns, nodes, level, spacing, scale, green)
    grass = grass_nodes(returns, nodes, ground) if scale == 1 else None
    if grass is not None:
        returns = returns.at(~grass)
        nodes = returns.by_node(RULES.node_sharing)
        ground = laser_ground(returns, nodes, level, spacing, scale, green)
    # Imagery is slow to read, and adds nothing where the returns show the soil under the crop.
    if plants and not always_ask and np.average(~ground.seen, weights=nodes.counts) > RULES.hidden_share:
        ground = laser_ground(returns, nodes, level, spacing, scale, plants(grid) > 0)
    seen = ground.seen if grass is None else ground.seen & ~grass
    return replace(ground, heights=ground.heights + plane, seen=seen)
