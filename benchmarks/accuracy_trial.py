"""`trial` against SpATS and lme4 on public trials, and against the truth on simulated ones.

The public trials are in the folder that UAVLAI_REAL_DATA names, and are skipped without it.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import benchmark_parser, print_table
from benchmarks.trials import factorial_trial, field_trend, variety_trial
from uavlai import trial

PLACED = {"row": "row", "column": "col"}
# Each simulated layout carries this many independent traits.
TRAITS = 20


def peers(folder: Path) -> Iterator[list[object]]:
    heritabilities = pd.read_csv(folder / "spats-summary.csv", index_col="trial")["heritability"]
    for answers in sorted(folder.glob("*.*.*.csv")):
        name, peer = answers.stem.rsplit(".", 1)
        plots, theirs = pd.read_csv(folder / f"{name}.csv"), pd.read_csv(answers, index_col="genotype")
        design = {
            role: column for role, column in (("replicate", "rep"), ("block", "block")) if column in plots
        }
        result = trial(plots, genotype="genotype", **design, **PLACED, spatial=peer == "spats")
        ours = result.genotypes.set_index("genotype").loc[theirs.index]
        errors = [column for column in ("blue_se", "blup_se") if column in theirs]
        yield [
            name,
            peer,
            f"{result.traits['heritability'].item():.4f}",
            f"{heritabilities.get(name, np.nan):.4f}",
            f"{ours['blue'].corr(theirs['blue']):.5f}",
            f"{(ours[errors] / theirs[errors] - 1).abs().max(axis=None):.2%}",
        ]


def varieties(count: int) -> Iterator[list[object]]:
    """Intervals for the genotype's value at the field's mean trend. Genetic and error variances are 1."""
    for rows, columns, genotypes in ((6, 10, 20), (10, 14, 70), (15, 20, 100)):
        random, held, signals = np.random.default_rng(rows), [], []
        for _ in range(count // TRAITS // 4):
            plots, truth = variety_trial(rows, columns, genotypes, random), []
            for trait in range(TRAITS):
                values = random.normal(size=genotypes)
                trend = field_trend(plots["row"], plots["col"], random)
                plots[f"null{trait}"] = trend + random.normal(size=len(plots))
                plots[f"real{trait}"] = values[plots["genotype"]] + plots[f"null{trait}"]
                truth.append(values + trend.mean())
            result = trial(plots, genotype="genotype", replicate="rep", **PLACED)
            found = result.genotypes[result.genotypes["trait"].str.startswith("real")]
            misses = [
                (found[kind] - np.ravel(truth)).abs() / found[f"{kind}_se"] for kind in ("blue", "blup")
            ]
            held.append(np.mean(np.less(misses, 1.645), axis=1))
            signals.append(result.traits["ranked"][::2].mean())
        title = f"{rows * columns} plots, {genotypes} genotypes"
        yield [title, *(f"{share:.1%}" for share in (*np.mean(held, axis=0), np.mean(signals)))]


def treatments(count: int) -> Iterator[list[object]]:
    """No treatment has an effect. Whole plots have half the plots' error variance, and are not declared."""
    for title, levels, split, trend in (
        ("Blocks, 4 x 2 x 4, even soil", (4, 2, 4), False, 0),
        ("Blocks, 4 x 2 x 4, trend", (4, 2, 4), False, 1),
        ("Split plot, 4 x 2 x 4, even soil", (4, 2, 4), True, 0),
        ("Split plot, 4 x 2 x 4, trend", (4, 2, 4), True, 1),
        ("Split plot, 4 x 10 x 5, trend", (4, 10, 5), True, 1),
    ):
        random, rejected, held = np.random.default_rng(levels), [], []
        for _ in range(count // TRAITS):
            plots, truth = factorial_trial(*levels, split, random), {}
            whole = plots.groupby(["rep", "a"]).ngroup()
            for trait in range(TRAITS):
                soil = trend * field_trend(plots["row"], plots["col"], random)
                errors = (
                    random.normal(size=len(plots)) + split * random.normal(0, 0.5**0.5, len(plots))[whole]
                )
                plots[f"y{trait}"], truth[f"y{trait}"] = soil + errors, soil.mean()
            result = trial(plots, treatment="a,b", replicate="rep", **PLACED)
            rejected.append((result.tests["p"] < 0.05).groupby(result.tests["term"], sort=False).mean())
            true = result.means["trait"].map(truth)
            held.append(true.between(result.means["low"], result.means["high"]).mean())
        yield [title, *(f"{share:.1%}" for share in (*np.mean(rejected, axis=0), np.mean(held)))]


def censoring(count: int) -> Iterator[list[object]]:
    """A timing trait of 140 plots and 70 genotypes, with the latest 27 % of the plots not seen."""
    random = np.random.default_rng(0)
    scores = []
    for _ in range(max(count // 50, 1)):
        plots, values = variety_trial(10, 14, 70, random), random.normal(0, 2, 70)
        trend = field_trend(plots["row"], plots["col"], random)
        days = pd.Series(values[plots["genotype"]] + trend + random.normal(size=len(plots)))
        limit, truth = days.quantile(0.73), values + trend.mean()
        seen = days.where(days < limit)
        plots = plots.assign(whole=days, dropped=seen, capped=days.clip(upper=limit), ours=seen)
        plots["ours_after"] = np.where(seen.isna(), limit, np.nan)
        result = trial(plots, genotype="genotype", replicate="rep", **PLACED)
        latest = truth >= np.quantile(truth, 0.8)
        for name, found in result.genotypes.groupby("trait", sort=False):
            error = found["blup"].to_numpy() - truth
            held = (np.abs(error) < 1.645 * found["blup_se"]).mean()
            agreement = (
                found["blup"]
                .rank()
                .fillna(found["blup"].count() / 2)
                .corr(pd.Series(truth, found.index).rank())
            )
            scores.append((name, agreement, np.nanmean(error[latest]), held))
    titles = {
        "whole": "Nothing censored",
        "dropped": "Left out",
        "capped": "Set to the limit",
        "ours": "uavlai",
    }
    for name, (agreement, bias, held) in pd.DataFrame(scores).groupby(0, sort=False).mean().iterrows():
        yield [titles[name], f"{agreement:.3f}", f"{bias:+.2f}", f"{held:.1%}"]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="simulated trials of each kind")
    count = parser.parse_args().trials
    if folder := os.environ.get("UAVLAI_REAL_DATA"):
        header = ["Trial", "Peer", "Heritability", "Peer's", "Correlation of BLUEs", "Largest gap in errors"]
        print_table(header, peers(Path(folder, "trials")))
    for header, rows in (
        (["Simulated", "BLUE interval holds", "BLUP interval holds", "Noise is ranked"], varieties),
        (["Simulated", "a rejected", "b rejected", "a:b rejected", "Interval holds"], treatments),
        (["Censored plots", "Rank correlation", "Bias of the latest fifth", "Interval holds"], censoring),
    ):
        print()
        print_table(header, rows(count))


if __name__ == "__main__":
    main()
