"""Divide a table that names no sites into lots: sets of plots that may be different fields."""

import math

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.special import betaincc

from uavlai.models.validation.same_field import LEAST_CHANCE, OTHER_FIELD_M, UNLIKE_CHANCE
from uavlai.readers.tables.names import natural_order

# Numbers jump where they skip this many of their usual steps.
_JUMP = 10
# More lots than this, or smaller ones, are a trial's rows or its checks.
_MOST_LOTS, _FEWEST_PLOTS = 6, 5
_CELL_M = 25
_MOST_FEATURES = 100
# A step is sought in so many principal components, and must make this share of the variance along one line.
_COMPONENTS, _LEAST_STEP = 6, 0.5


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


def ranks_by_name(names: pd.Series) -> np.ndarray:
    """Each row's place in the order of the plots' numbers. All are 0 unless every name has a number."""
    distinct = names.dropna().unique()
    if names.isna().any() or not all(any(map(str.isdigit, name)) for name in distinct):
        return np.zeros(len(names), int)
    return pd.Index(sorted(distinct, key=natural_order)).get_indexer(names)


def lots_by_step(ranks: np.ndarray, features: np.ndarray, flights: np.ndarray) -> np.ndarray:
    """0 and 1 for the plots before and after a step in their features, as at a second field.

    Each row is compared with its own flight. Without a clear step all are 0.
    """
    count, lots = ranks.max(initial=0) + 1, np.zeros(len(ranks), int)
    if count < 4 * _FEWEST_PLOTS:
        return lots
    # Neighbouring bands say much the same, so some of them do.
    rows = pd.DataFrame(features[:, :: math.ceil(features.shape[1] / _MOST_FEATURES)])
    plots = (rows - rows.groupby(flights).transform("mean")).groupby(ranks).mean().to_numpy()
    scores, sizes, _ = np.linalg.svd(plots - plots.mean(axis=0), full_matrices=False)
    scores = scores[:, sizes > 1e-9][:, :_COMPONENTS]
    cuts, used = np.arange(_FEWEST_PLOTS, count - _FEWEST_PLOTS + 1), scores.shape[1]
    # The share of the variance that each cut explains, along the line on which that is greatest.
    shares = (scores.cumsum(axis=0)[cuts - 1] ** 2).sum(axis=1) * count / (cuts * (count - cuts))
    chance = len(cuts) * betaincc(used / 2, (count - used - 1) / 2, min(shares.max(), 1))
    return lots + (ranks >= cuts[shares.argmax()]) * (shares.max() > _LEAST_STEP and chance < UNLIKE_CHANCE)


def beyond_readings(ranks: np.ndarray, read: np.ndarray) -> np.ndarray:
    """The rows past readings that keep to one end of the numbering by more than chance."""
    at, count = np.unique(ranks[read]), ranks.max(initial=0) + 1
    if len(at) < 2:
        return np.zeros(len(ranks), bool)
    after, before = 2 * (np.array([at[-1] + 1, count - at[0]]) / count) ** len(at) < LEAST_CHANCE
    return (after & (ranks > at[-1])) | (before & (ranks < at[0]))


def passed_over(lots: np.ndarray, read: np.ndarray) -> np.ndarray:
    """The rows of lots without a reading, if the readings keep to one, or to fewer than chance would."""
    reached, count = np.isin(lots, lots[read]), len(set(lots[read]))
    if not count:
        return np.zeros(len(lots), bool)
    chance = math.comb(len(set(lots)), count) * reached.mean() ** read.sum()
    return ~reached & (count == 1 or chance < LEAST_CHANCE)
