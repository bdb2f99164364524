"""`trial` on simulated variety trials: many traits, and many plots. Both fits are made for each trait."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import UAVLAI, benchmark_parser, print_table, time_process
from benchmarks.trials import field_trend, variety_trial

# Rows, columns, genotypes, traits, the share of values that is missing, and the plots in a block.
CASES = {
    "2,000 plots": (40, 50, 1000, 100, 0, 0),
    "2,000 plots, 2 % missing": (40, 50, 1000, 100, 0.02, 0),
    "20,000 plots": (100, 200, 10_000, 3, 0, 0),
    "20,000 plots in 2,000 blocks": (100, 200, 10_000, 1, 0, 10),
}


def write_trial(
    path: Path, rows: int, columns: int, genotypes: int, traits: int, missing: float, block: int
) -> None:
    random = np.random.default_rng(0)
    plots, values = variety_trial(rows, columns, genotypes, random), {}
    for trait in range(traits):
        genetic = random.normal(0, random.uniform(0.3, 2), genotypes)[plots["genotype"]]
        value = genetic + field_trend(plots["row"], plots["col"], random) + random.normal(size=len(plots))
        values[f"trait{trait}"] = np.where(random.random(len(plots)) < missing, np.nan, value)
    plots["block"] = plots.index // block if block else 0
    pd.concat([plots, pd.DataFrame(values)], axis=1).to_csv(path, index=False)


def rows(work: Path, runs: int, cases: list[str]) -> Iterator[list[object]]:
    for title in cases:
        table, traits = work / "trial-plots.csv", CASES[title][3]
        write_trial(table, *CASES[title])
        design = ["--genotype=genotype", "--replicate=rep", "--block=block", "--row=row", "--column=col"]
        command = [*UAVLAI, "trial", table, *design, "-o", work / "trial.gpkg", "--overwrite"]
        timing = time_process(command, runs=runs, warm_up=False)
        yield [
            title,
            traits,
            f"{timing.cpu_seconds:.1f}",
            f"{timing.cpu_seconds / traits:.2f}",
            f"{timing.peak_mb:.0f}",
        ]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    header = ["Trial", "Traits", "CPU seconds", "Per trait", "Peak MB"]
    print_table(header, rows(options.work, options.runs, options.cases))


if __name__ == "__main__":
    main()
