import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.geometry.point_order import sort_points


@given(st.integers(0, 2**32 - 1), st.integers(1, 400))
def test_points_come_by_cell_and_height_and_the_earliest_twin_stays(seed, count):
    random, grid = np.random.default_rng(seed), Grid.over((0, 0, 3, 2), 0.5)
    x, y, z = random.integers(0, [[6], [4], [3]], (3, count)) * 0.4
    time, number = random.integers(0, 3, count) * 1.0, random.integers(1, 4, count).astype(np.uint8)
    order, index, xyz = sort_points(grid, x, y, z, time, number)

    table = pd.DataFrame({"x": x, "y": y, "z": z, "time": time, "number": number})
    earliest = table.sort_values(["time", "number"], kind="stable").drop_duplicates(["x", "y", "z"])
    assert sorted(order) == sorted(earliest.index)
    np.testing.assert_array_equal(xyz, [x[order], y[order], z[order]])
    cells = np.repeat(np.arange(grid.size), index.counts.ravel())
    np.testing.assert_array_equal(cells, grid.cells(xyz[0], xyz[1]))
    assert (np.diff(xyz[2])[np.diff(cells) == 0] >= 0).all()
