"""Divide a table that names no sites into lots: sets of plots that may be different fields."""

import math

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from uavlai.models.validation.same_field import LEAST_CHANCE, OTHER_FIELD_M

# Numbers jump where they skip this many of their usual steps.
_JUMP = 10
# More lots than this, or smaller ones, are a trial's rows or its checks.
_MOST_LOTS, _FEWEST_PLOTS = 6, 5
_CELL_M = 25


def lots_by_ground(metres: np.ndarray) -> np.ndarray:
    """A number for each row, from its two coordinates. Rows without them share 0."""
    known, lots = np.isfinite(metres).all(axis=1), np.zeros(len(metres), int)
    if known.any():
        cells, cell = np.unique(np.round(metres[known] / _CELL_M) * _CELL_M, axis=0, return_inverse=True)
        tree = KDTree(cells)
        lots[known] = connected_components(tree.sparse_distance_matrix(tree, OTHER_FIELD_M))[1][cell]
    return lots


def lots_by_name(names: pd.Series) -> np.ndarray:
    """A number for each row. Names are divided by their stem, as A-1 and B-1, and at their widest jumps."""
    plots = pd.DataFrame({"name": names.dropna().unique()}, dtype=object)
    parts = plots["name"].str.casefold().str.extract(r"^(.*?)(\d*)$")
    plots = plots.assign(stem=parts[0], number=parts[1].replace("", "0").astype(float))
    plots = plots.sort_values(["stem", "number"])
    steps = plots.groupby("stem")["number"].diff()
    jumps = (steps > _JUMP * steps.dropna().quantile(0.5)) & (2 * steps > steps.max())
    finest_first = (steps.isna() | jumps).cumsum(), plots["stem"].str.extract(r"^(\D*)")[0]
    for lots in finest_first:
        sizes = lots.value_counts()
        large = sizes[sizes >= _FEWEST_PLOTS]
        if 1 < len(large) <= _MOST_LOTS:
            numbers = dict(zip(plots["name"], large.index.get_indexer(lots).clip(0), strict=True))
            return names.map(numbers).fillna(0).to_numpy(int)
    return np.zeros(len(names), int)


def passed_over(lots: np.ndarray, read: np.ndarray) -> np.ndarray:
    """The rows of lots without a reading, if the readings keep to one, or to fewer than chance would."""
    reached, count = np.isin(lots, lots[read]), len(set(lots[read]))
    if not count:
        return np.zeros(len(lots), bool)
    chance = math.comb(len(set(lots)), count) * reached.mean() ** read.sum()
    return ~reached & (count == 1 or chance < LEAST_CHANCE)
