"""From a column of labels, as people type them, to the levels of a factor."""

import pandas as pd

from uavlai.errors import InputError
from uavlai.readers.tables.names import listed, natural_order
from uavlai.trials.design import spelling
from uavlai.workflows.trial.plots import Plots

# `None` and `-` are often a treatment, so fewer words mean "no value" here than among numbers.
BLANK = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", ".", "?")


def check_unmerged(plots: Plots, labels: pd.DataFrame, positions: list[str]) -> None:
    """Refuse a column in which most entries have an empty cell below them, as merged cells leave it."""
    named = labels.notna().any(axis=1)
    # Rows without any label may be guard plots, unless the other rows then repeat nothing.
    rows = plots.table[named] if labels[named].apply(pd.Series.duplicated).any(axis=None) else plots.table
    for name in [*labels, *positions]:
        empty = rows[name].isna().to_numpy()
        if (~empty[:-1] & empty[1:]).sum() > (~empty).sum() / 2:
            raise InputError(
                f"{plots.where}: {empty.sum()} of {len(empty)} plots have nothing in '{name}', as when "
                "cells were merged in a spreadsheet. Unmerge them and fill in every row, or remove the rows."
            )


def without_blanks(labels: pd.Series) -> pd.Series:
    """`NA` is a name, and no blank, if it has as many plots as the other levels usually have."""
    counts = labels[~labels.isin(BLANK)].value_counts()
    named = len(counts) > 0 and (labels == "NA").sum() == counts.median()
    return labels.mask(labels.isin(BLANK) & ~((labels == "NA") & named))


def factor(plots: Plots, labels: pd.Series, replicates: pd.Series | None) -> pd.Categorical:
    """Levels in the order that people count them: 40 before 160."""
    if labels.isna().any():
        plots.notes.append(
            f"{labels.isna().sum()} plots have no '{labels.name}', and were taken to share one."
        )
    # Spellings that look the same, such as an accent typed apart or a no-break space, are one level.
    looks = labels.fillna("").str.normalize("NFKC")
    labels = _spelt_alike(plots, labels.fillna("").groupby(looks).transform("first"), replicates)
    levels = pd.Series(labels.unique())
    amounts = pd.to_numeric(levels, errors="coerce")
    order = amounts if amounts.notna().all() else levels.map(natural_order)
    return pd.Categorical(labels, levels[order.sort_values(kind="stable").index])


def _spelt_alike(plots: Plots, labels: pd.Series, replicates: pd.Series | None) -> pd.Series:
    """Join `KWS EMIL` to `KWS Emil`, but not `Rht1` to `rht1`. Their numbers of plots tell which it is."""
    spelt = spelling(labels)
    usual_apart, usual_joined = labels.value_counts().median(), spelt.value_counts().median()
    alike = labels.groupby(spelt).transform("nunique") > 1
    joined: dict[str, str] = {}
    apart: list[str] = []
    for _, own in labels[alike].groupby(spelt):
        counts = own.value_counts()
        meet = replicates is None or own.groupby(replicates).nunique().max() > 1
        if meet and counts.nunique() == 1 and counts.min() >= usual_apart:
            apart += list(counts.index)
        elif len(own) <= usual_joined:
            joined |= dict.fromkeys(counts.index, counts.idxmax())
        else:
            raise InputError(
                f"{plots.where}: '{labels.name}' has {listed(counts.index)}. If they are the same, spell "
                "them alike. If not, give them names that differ by more than case or spaces."
            )
    if joined:
        plots.notes.append(f"'{labels.name}' has {listed(joined)}. Those spelt alike were taken as one.")
    if apart:
        plots.notes.append(f"'{labels.name}' has {listed(apart)}, which were kept apart. Check the spelling.")
    return labels.replace(joined)
