"""Find the factors that were applied to groups of plots, as in a split-plot or strip-plot trial.

Such a factor has fewer true replicates than plots, and testing it against the plots' error would find
effects that are not there. The evidence is the layout: its plots lie side by side, or
follow each other in the field book.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from uavlai.trials.design import Design, line_numbers
from uavlai.trials.matrix import is_nested, level_count, renumbered

# Lost plots and ends of rows break up some groups. This share of the plots must lie in whole ones.
_WHOLE = 0.8
# Plots to a whole plot, on average. Two is the least that is planted, and some may be lost.
_FEWEST_PLOTS = 1.6


def subsets(names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Main effects and interactions, the simplest first."""
    for size in range(1, len(names) + 1):
        yield from combinations(names, size)


def with_whole_plots(design: Design, stated: Sequence[str] | None, order: np.ndarray) -> Design:
    """The design with its `whole_plots` and `one_area`.

    `stated` names the columns that, with the replicate, make the whole plots; there may be none. If it is
    None, groups of neighbouring plots are whole plots. Without positions, neighbours are those that follow
    each other in `order`. Blocks that each hold one level of a treatment always are whole plots.
    """
    found: dict[tuple[str, ...], np.ndarray] = {}
    blocks = design.codes(design.replicate, design.block)
    if covered := tuple(name for name in design.treatments if is_nested(blocks, design.codes(name))):
        found[covered] = blocks
    replicates = design.codes(design.replicate or (None if covered else design.block))
    if stated:
        # If their combinations are single plots, the factors lie in strips that cross.
        crossed = _FEWEST_PLOTS * level_count(replicates, design.codes(*stated)) > len(design)
        for names in [(name,) for name in stated] if crossed else [tuple(stated)]:
            found[names] = renumbered(replicates, design.codes(*names))
    sought = list(subsets([name for name in design.compared if stated is None or name in stated]))
    if design.positions is None:
        if not replicates.any():  # The second plot of each combination is then of the second replicate.
            replicates[order] = pd.Series(order).groupby(design.codes(*design.compared)[order]).cumcount()

        def listed_together(listing: np.ndarray) -> dict[tuple[str, ...], np.ndarray]:
            return {
                names: renumbered(replicates, design.codes(*names))
                for names in sought
                if names not in found
                and _listed_as_whole_plots(replicates[listing], design.codes(*names)[listing])
            }

        found |= listed_together(order)
        for listing in _across(next(iter(found.values())), order, replicates) if found else ():
            found |= listed_together(listing)
        return replace(design, whole_plots=found, whole_plots_unsure=stated is None and not found)

    lines = line_numbers(design.positions)
    pairs = _neighbours(lines)
    one_area = tuple(name for name in design.compared if _lie_together(design.codes(name), pairs))
    for names in sought:
        levels = design.codes(*names)
        if replicates.any():
            groups = renumbered(replicates, levels)
        else:
            groups = levels if set(names) <= set(one_area) else _tiles(levels, lines, pairs)
        known = any(is_nested(other, groups) and is_nested(groups, other) for other in found.values())
        if not known and _lie_together(groups, pairs):
            found.setdefault(names, groups)
    return replace(design, whole_plots=found, one_area=one_area)


def _across(groups: np.ndarray, order: np.ndarray, replicates: np.ndarray) -> Iterator[np.ndarray]:
    """The plots listed across these whole plots, to show strips: always from one side, and to and fro."""
    wholes = pd.Series(pd.factorize(groups[order])[0])
    forth, back = (wholes.groupby(wholes).cumcount(ascending) for ascending in (True, False))
    for places in (forth, forth.where(wholes % 2 == 0, back)):
        yield order[np.lexsort((places, replicates[order]))]


def _listed_as_whole_plots(replicates: np.ndarray, levels: np.ndarray) -> bool:
    """Whether each level's plots in a replicate follow each other, and not because the list was sorted."""
    groups, places = renumbered(replicates, levels), np.arange(len(levels))
    if not _lie_together(groups, [np.array([places[:-1], places[1:]])]):
        return False
    starts = np.full((replicates.max() + 1, levels.max() + 1), np.nan)
    starts[replicates, levels] = places
    # Sorting gives the levels one order in all replicates, and drawing lots does not.
    earlier = np.any([row[:, None] < row for row in starts], axis=0)
    return bool((earlier & earlier.T).any())


def _neighbours(lines: np.ndarray) -> list[np.ndarray]:
    """For each axis, the pairs of plots (2 x pairs) that follow each other along it."""
    pairs = []
    for along, across in (lines.T, lines.T[::-1]):
        order = np.lexsort((along, across))
        pairs.append(np.array([order[:-1], order[1:]])[:, np.diff(across[order]) == 0])
    return pairs


def _lie_together(groups: np.ndarray, pairs: list[np.ndarray]) -> bool:
    """Whether the groups have several plots, and each is one patch of the field."""
    first, second = np.hstack(pairs)
    joined = groups[first] == groups[second]
    links = sparse.coo_array((np.ones(joined.sum()), (first[joined], second[joined])), (len(groups),) * 2)
    patches = connected_components(links, directed=False)[1]
    whole = np.bincount(patches)[patches] == np.bincount(groups)[groups]
    return bool(len(groups) >= _FEWEST_PLOTS * level_count(groups) > _FEWEST_PLOTS and whole.mean() >= _WHOLE)


def _tiles(levels: np.ndarray, lines: np.ndarray, pairs: list[np.ndarray]) -> np.ndarray:
    """The pieces left when the whole field is cut wherever the level changes between two rows or columns.

    If a piece holds several levels, there are no whole plots, and each plot is a piece.
    """
    pieces = []
    for line, (first, second) in zip(lines.T, pairs, strict=True):
        changes = (levels[first] != levels[second]) & (line[second] == line[first] + 1)
        pieces.append(np.searchsorted(np.unique(line[second[changes]]), line, "right"))
    tiles = renumbered(*pieces)
    return tiles if is_nested(tiles, levels) else np.arange(len(levels))
