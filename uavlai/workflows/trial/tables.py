"""Gather the traits' results into the tables of a trial."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, KEYS, Column, free_names
from uavlai.results.trial import GENOTYPES, MEANS, PARTS, SUMMARY, TESTS
from uavlai.trials.analysis import OUTLIER, TraitResult
from uavlai.trials.design import Design
from uavlai.workflows.trial.layout import Layout
from uavlai.workflows.trial.plots import Plots
from uavlai.workflows.trial.traits import Trait

Analysed = Sequence[tuple[Trait, TraitResult]]

_TRAITS = {
    "plots": "Int64",
    "genotypes": "Int64",
    "heritability": float,
    "genetic_p": float,
    "ranked": bool,
    "converged": bool,
    "outliers": "Int64",
    "censored": "Int64",
}
_MEANS = ["trait", "date", "term", "plots", "mean", "adjusted", "se", "df", "low", "high", FLAGS]


def result_layers(design: Design, analysed: Analysed) -> dict[str, pd.DataFrame]:
    """`trait_summary`, and those of `genotypes`, `means` and `tests` that the design gives."""
    names = free_names(design.compared, _MEANS)
    genotypes, means, tests = [], [], []
    for trait, result in analysed:
        if len(result.genotypes):
            genotypes.append(_keyed(result.genotypes.rename_axis("genotype").reset_index(), trait))
        for term, levels, table in result.means:
            levels = levels.rename(columns=names).assign(term=":".join(term))
            means.append(_keyed(pd.concat([levels, table], axis=1), trait))
        if len(result.tests):
            terms = pd.DataFrame({"term": [":".join(term) for term, *_ in result.means]})
            tests.append(_keyed(pd.concat([terms, result.tests], axis=1), trait))
    layers = {SUMMARY: _summary(analysed)}
    if genotypes:
        layers[GENOTYPES] = pd.concat(genotypes, ignore_index=True).astype({"plots": int, "rank": "Int64"})
    if means:
        layers[MEANS] = pd.concat(means, ignore_index=True)[[*_MEANS[:3], *names.values(), *_MEANS[3:]]]
        layers[TESTS] = pd.concat(tests, ignore_index=True)
    return layers


def _keyed(table: pd.DataFrame, trait: Trait) -> pd.DataFrame:
    table.insert(0, "date", pd.Series(trait.date, table.index, "datetime64[ns]"))
    table.insert(0, "trait", trait.name)
    return table


def _summary(analysed: Analysed) -> pd.DataFrame:
    keys = pd.DataFrame([(trait.name, trait.date) for trait, _ in analysed], columns=["trait", "date"])
    summary = pd.DataFrame([{"ranked": False, "converged": False} | result.summary for _, result in analysed])
    variances = pd.DataFrame([result.summary.get("variances", {}) for _, result in analysed])
    figures = summary.reindex(columns=list(_TRAITS)).astype(_TRAITS)
    parts = [keys.astype({"date": "datetime64[ns]"}), figures, variances.add_prefix("var_")]
    return pd.concat([*parts, summary[[FLAGS, "message"]]], axis=1)


def plot_table(plots: Plots, layout: Layout, analysed: Analysed) -> pd.DataFrame:
    """A row per plot and date, with each trait's value and parts. Traits without a date have rows without."""
    design = layout.design
    by_date: dict[pd.Timestamp, list[pd.DataFrame]] = {}
    fixed = design.factors.astype(object).reset_index(drop=True).drop(columns=KEYS, errors="ignore")
    if design.positions is not None:
        fixed[["trial_row", "trial_column"]] = design.positions
    for trait, result in analysed:
        if len(result.plots):
            parts = result.plots.set_axis([trait.name, *(f"{trait.name}_{part}" for part in PARTS)], axis=1)
            by_date.setdefault(trait.date, []).append(parts)
    tables = []
    for date in pd.Series(list(by_date)).sort_values():
        keys = pd.DataFrame({"plot_id": plots.ids[layout.used], "date": date})
        marks = [parts.iloc[:, -1].fillna(False) for parts in by_date[date]]
        flags = pd.Series(np.where(np.any(marks, axis=0), OUTLIER, ""), name=FLAGS)
        tables.append(pd.concat([keys, fixed, flags, *by_date[date]], axis=1))
    table = pd.concat(tables, ignore_index=True).astype({"date": "datetime64[ns]"})
    if plots.geometry is None:
        return table
    shapes = np.tile(plots.geometry.to_numpy()[layout.used], len(tables))
    return gpd.GeoDataFrame(table, geometry=shapes, crs=plots.geometry.crs)


def plot_columns(plots: Plots, analysed: Analysed) -> dict[str, Column]:
    """The dictionary of the plots' table."""
    columns = {}
    for trait, _ in analysed:
        own = plots.columns.get(trait.name, Column(trait.name))
        own = columns[trait.name] = own._replace(unit="day of the year") if trait.is_date else own
        for part, description in PARTS.items():
            unit = "" if part == "outlier" else own.unit
            columns[f"{trait.name}_{part}"] = Column(f"{own.label}, {part}", unit, description)
    return columns
