"""Small simulated trials."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from shapely import affinity


def varieties(rows=8, columns=9, genotypes=24, seed=0, spread=1.0):
    """Complete replicates along the rows, on a slope with a hump. `true` is each plot's genotype value."""
    random, plots = np.random.default_rng(seed), np.arange(rows * columns)
    entries = np.concatenate([random.permutation(genotypes) for _ in range(len(plots) // genotypes)])
    row, column = plots // columns + 1, plots % columns + 1
    table = pd.DataFrame({"plot": plots + 1, "entry_name": [f"G{entry}" for entry in entries]})
    table = table.assign(rep=plots // genotypes + 1, row=row, col=column)
    table["true"] = random.normal(10, spread, genotypes)[entries]
    table["soil"] = 2 * np.sin(3 * column / columns) + 0.2 * row
    table["value"] = table["true"] + table["soil"] + random.normal(0, 0.5, len(plots))
    return table


def split_plot(seed=0, whole_spread=1.0):
    """Three rates on whole plots and four cultivars within them, in four replicates of one row each."""
    random = np.random.default_rng(seed)
    rows = [
        (replicate, rate, f"C{cultivar}", whole + 0.01 * rate + cultivar + random.normal())
        for replicate in range(1, 5)
        for rate, whole in zip(
            random.permutation([40, 160, 280]), random.normal(0, whole_spread, 3), strict=True
        )
        for cultivar in random.permutation(4)
    ]
    table = pd.DataFrame(rows, columns=["rep", "rate", "cultivar", "value"])
    return table.assign(row=table["rep"], col=table.index % 12 + 1)


def with_polygons(table, degrees=25.0, shear=0.0):
    """Plots of 1 m by 4 m with alleys, in UTM."""
    shapes = shapely.box(1.2 * table["col"], 5 * table["row"], 1.2 * table["col"] + 1, 5 * table["row"] + 4)
    shapes = [
        affinity.rotate(affinity.skew(shape, shear, origin=(0, 0)), degrees, (0, 0)) for shape in shapes
    ]
    return gpd.GeoDataFrame(table, geometry=gpd.GeoSeries(shapes).translate(3e5, 4.8e6).array, crs=32616)
