"""A trial's analysis for the page: its headlines, its tables and the JSON that the scripts read."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import shapely

from uavlai.columns import FLAGS, KEYS, split_flags
from uavlai.outputs.figures.maps import has_outlines
from uavlai.outputs.report.blocks import Fact, Table, table
from uavlai.outputs.report.explorer import rounded
from uavlai.outputs.report.field import MAIN, OWN, TRIAL, Field
from uavlai.outputs.report.overview import FOUND, TRUST, WRONG
from uavlai.results.result import Result, days_of
from uavlai.results.trial import GENOTYPES, MEANS, SUMMARY, TESTS, leading_traits, rows_of
from uavlai.results.words import in_words

_PARTS = ("trend", "corrected", "residual")
# Limits on the traits whose trend and residuals can be mapped, and on the values that this adds.
_MOST_MAPPED_TRAITS, _MOST_PART_VALUES = 5, 100_000
_MOST_GENOTYPE_ROWS = 40_000
_GENOTYPE_NUMBERS = ("plots", "mean", "blue", "blue_se", "blup", "blup_se", "reliability", "rank")
# The usual level of significance.
_CHANCE = 0.05
_NO_ROOM = "This page had no room for these genotype values. The trial's file has them."


def is_analysis_of(trial: Result, result: Result) -> bool:
    """Whether the two have the same plots and values. Many trials name their plots alike."""
    if not (trial.table["plot_id"].isin(result.table["plot_id"]).all() and has_outlines(trial.table)):
        return False
    if not (has_outlines(result.table) and trial.table["date"].dropna().isin(result.table["date"]).all()):
        return False
    theirs = trial.table.drop_duplicates("plot_id").set_index("plot_id").geometry
    ours = result.table.drop_duplicates("plot_id").set_index("plot_id").geometry[theirs.index]
    if not (shapely.equals_exact(ours.to_numpy(), theirs.to_numpy(), 1e-7) | ours.isna().to_numpy()).all():
        return False
    names = [name for name in trial.layers[SUMMARY]["trait"].unique() if name in trial.table]
    names = [name for name in result.table.select_dtypes("floating") if name in names]
    pair = (pd.DataFrame(own.table[KEYS + names]) for own in (trial, result))
    both = pd.merge(*pair, on=KEYS, suffixes=("", " "))
    return not any(((both[name] - both[f"{name} "]).abs() > 1e-6 * both[name].abs()).any() for name in names)


def add_trial(field: Field, trial: Result) -> None:
    """Give a field the design's factors, the traits that it lacks, and the leading traits' parts."""
    design, names = trial.run["trial"], list(leading_traits(trial)["trait"].unique())
    roles = [name for name in (design["genotype"], *design["treatments"]) if name]
    field.add_factors(trial.table, roles, always=True)
    field.factors = {name: field.factors[name] for name in (*roles, *field.factors) if name in field.factors}
    alone = field.result is trial
    if alone:
        field.traits = {}
    field.add_traits(trial.table[KEYS + names], trial.columns, OWN)
    for name in names[:3] if alone else ():
        field.traits[name].group = MAIN
    room = np.clip(_MOST_PART_VALUES // (len(_PARTS) * len(trial.table)), 1, _MOST_MAPPED_TRAITS)
    mapped = [own.name for group in (MAIN, OWN) for own in field.traits.values() if own.group == group]
    mapped = [name for name in dict.fromkeys(mapped + names) if name in names][:room]
    parts = [f"{name}_{part}" for name in mapped for part in _PARTS if f"{name}_{part}" in trial.table]
    field.add_traits(trial.table[KEYS + parts], trial.columns, TRIAL)


def subject(trial: Result, row: Any, unit: bool = False) -> str:
    """A trait and its date in words."""
    column = trial.column(row["trait"])
    name = column.title if unit else column.label
    return name if pd.isna(row["date"]) else f"{name} on {row['date']:%Y-%m-%d}"


def in_order(trial: Result, main: list[str]) -> pd.DataFrame:
    """The analysed traits and dates, the most telling first. `main` ones with a signal lead."""
    rows = leading_traits(trial)
    place = rows["trait"].map({name: rank for rank, name in enumerate(main)}).fillna(len(main))
    return rows.iloc[np.lexsort((rows["date"].isna(), place, ~rows["ranked"].astype(bool)))]


def trial_facts(trial: Result, analysed: pd.DataFrame) -> Iterator[Fact]:
    """The leading trait's best genotypes and clear effects, and how many traits tell genotypes apart."""
    if GENOTYPES in trial.layers:
        ranked = analysed[analysed["ranked"].astype(bool)]
        if len(ranked):
            best = ranked.iloc[0]
            rows = rows_of(trial.layers[GENOTYPES], best["trait"], best["date"]).dropna(subset="rank")
            top = rows.sort_values("rank")["genotype"].head(3 if len(rows) > 6 else 1)
            heritability = f"heritability {best['heritability']:.2f}"
            yield Fact(FOUND, f"Highest in {subject(trial, best)}: {in_words(top)} ({heritability}).")
        share = f"{len(ranked):,} of {len(analysed):,} traits and dates"
        yield Fact(TRUST, f"Genotypes differ beyond chance in {share}. Only those are ranked.")
    if TESTS in trial.layers:
        best = analysed.iloc[0]
        tests = rows_of(trial.layers[TESTS], best["trait"], best["date"])
        clear = [f"{_term(row.term)} (p {_p(row.p)})" for row in tests.itertuples() if row.p < _CHANCE]
        outcome = f"depends on {in_words(clear)}" if clear else "shows no clear effect of the treatments"
        yield Fact(FOUND, f"{subject(trial, best)} {outcome}.")
    if failed := int((~analysed["converged"].astype(bool)).sum()):
        text = f"The trial's model did not settle for {failed} of its traits and dates."
        yield Fact(WRONG, text, warning=True)


def summary_table(trial: Result, traits: list[str]) -> Table:
    """Heritability, tests and remarks for each date of some traits. The download has all."""
    summary, tests = trial.layers[SUMMARY], trial.layers.get(TESTS)
    rows = []
    for _, row in summary[summary["trait"].isin(traits)].iterrows():
        own = () if tests is None else rows_of(tests, row["trait"], row["date"]).itertuples()
        rows.append(
            {
                "Trait": subject(trial, row),
                "Heritability": "" if pd.isna(row["heritability"]) else f"{row['heritability']:.2f}",
                "Tests": "; ".join(f"{_term(test.term)}: p {_p(test.p)}" for test in own),
                "Remarks": " ".join(_remarks(trial, row)),
            }
        )
    return table("The leading traits", rows, numbers=summary)


def ranking_table(trial: Result, best: Any) -> Table:
    """Every genotype's values for one trait and date."""
    rows = rows_of(trial.layers[GENOTYPES], best["trait"], best["date"]).sort_values("rank", kind="stable")
    names = {"Plots": "plots", "Mean of the plots": "mean", "BLUP": "blup", "Standard error": "blup_se"}
    cells = [
        {"Genotype": row["genotype"], "Rank": "" if pd.isna(row["rank"]) else f"{row['rank']:.0f}"}
        | {label: "-" if pd.isna(row[name]) else f"{row[name]:.4g}" for label, name in names.items()}
        for row in rows.to_dict("records")
    ]
    return table(f"Genotypes: {subject(trial, best, unit=True)}", cells, numbers=rows)


def trial_data(trial: Result, main: list[str]) -> dict[str, Any]:
    """`analyses` has an entry for each trait and date, the most telling first."""
    design, summary, leading = trial.run["trial"], trial.layers[SUMMARY], in_order(trial, main)
    summary = pd.concat([leading, summary.drop(leading.index)])
    layers = {name: trial.layers[name] for name in (GENOTYPES, MEANS, TESTS) if name in trial.layers}
    places = {name: layer.groupby([layer["trait"], days_of(layer)]).indices for name, layer in layers.items()}
    genotypes = pd.Index(layers[GENOTYPES]["genotype"].unique() if GENOTYPES in layers else [])
    analyses, room = [], _MOST_GENOTYPE_ROWS
    for row, day in zip(summary.to_dict("records"), days_of(summary), strict=True):
        key = row["trait"], day
        own = {name: layers[name].iloc[at[key]] for name, at in places.items() if key in at}
        entry = {
            "trait": row["trait"],
            "day": day,
            "title": trial.column(row["trait"]).title,
            "heritability": rounded([row["heritability"]], 3)[0],
            "ranked": bool(row["ranked"]),
            "remarks": _remarks(trial, row),
            "terms": _terms(own[MEANS], own[TESTS]) if MEANS in own else [],
        }
        if GENOTYPES in own and (room := room - len(genotypes)) >= 0:
            rows = own[GENOTYPES].set_index("genotype").reindex(genotypes)
            numbers = rows[list(_GENOTYPE_NUMBERS)].to_numpy(float, na_value=np.nan).T
            entry["genotypes"] = dict(zip(_GENOTYPE_NUMBERS, rounded(numbers, 5), strict=True))
            entry["genotypeFlags"] = {
                at: _meanings(trial, cell) for at, cell in enumerate(rows[FLAGS].fillna("")) if cell
            }
        elif GENOTYPES in own:
            entry["remarks"].append(_NO_ROOM)
        analyses.append(entry)
    group = [design["genotype"], *design["treatments"]][-1]
    return {"genotype": design["genotype"], "group": group, "names": list(genotypes), "analyses": analyses}


def _terms(means: pd.DataFrame, tests: pd.DataFrame) -> list[dict[str, Any]]:
    factors = means.columns[means.columns.get_loc("term") + 1 : means.columns.get_loc("plots")]
    levels, terms = means[factors].to_dict("records"), means["term"].to_numpy()
    numbers = rounded(means[["adjusted", "low", "high"]].to_numpy(float, na_value=np.nan), 5)
    return [
        {
            "name": _term(term),
            "p": _p(p),
            "clear": bool(p < _CHANCE),
            "means": [
                [{name: str(level) for name, level in levels[at].items() if pd.notna(level)}, *numbers[at]]
                for at in np.flatnonzero(terms == term)
            ],
        }
        for term, p in zip(tests["term"], tests["p"], strict=True)
    ]


def _remarks(trial: Result, row: Any) -> list[str]:
    return [row["message"]] if pd.notna(row["message"]) and row["message"] else _meanings(trial, row[FLAGS])


def _meanings(trial: Result, flags: object) -> list[str]:
    return [trial.run["flags"].get(flag, flag) for flag in split_flags(flags)]


def _term(name: str) -> str:
    return name.replace(":", " by ")


def _p(p: float) -> str:
    return "unknown" if pd.isna(p) else "< 0.001" if p < 0.001 else f"= {p:.2g}"
