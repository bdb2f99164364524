"""Speed of train, compare and predict, as whole processes, on simulated tables of three sensors."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from sklearn import ensemble

from benchmarks.bands import CUBE_NM, canopies
from benchmarks.timing import UAVLAI, benchmark_parser, print_table, time_process
from uavlai.columns import STD_PREFIX, band_name
from uavlai.methods.vegetation.indices import INDICES, choose_bands
from uavlai.models.solvers.trees import boost_trees, grow_forest
from uavlai.models.validation.scores import scores

DATES = ("2024-06-10", "2024-06-24", "2024-07-08", "2024-07-22", "2024-08-05")


def feature_table(rows: int, seed: int = 0) -> pd.DataFrame:
    """Plots on five dates, with 274 band means and deviations, six indices and 20 other features."""
    means, deviations, lai = canopies(rows, CUBE_NM, 0.002, seed)
    random = np.random.default_rng([seed, 1])
    table = {"plot_id": [f"P{row // 5}" for row in range(rows)], "date": np.resize(DATES, rows)}
    table["lai"] = lai.clip(0)
    for sensor, count, saturation in (("rgb", 11, 0.9), ("lidar", 9, 0.4)):
        seen = (1 - np.exp(-saturation * lai)) * random.normal(1, 0.12, rows)
        table |= {f"{sensor}_{number}": seen + random.normal(0, 0.08, rows) for number in range(count)}
    for name, index in INDICES.items():
        table[f"hsi_{name}"] = index.formula(*means.T[list(choose_bands(index.roles, CUBE_NM).values())])
    for prefix, values in (("", means), (STD_PREFIX, deviations)):
        table |= {prefix + band_name(nm): column for nm, column in zip(CUBE_NM, values.T, strict=True)}
    return pd.DataFrame(table)


def measure(work: Path, runs: int) -> Iterator[list[str]]:
    tables = {rows: work / f"features_{rows}.csv" for rows in (160, 5000, 20_000)}
    for rows, path in tables.items():
        if not path.exists():
            feature_table(rows, seed=rows).to_csv(path, index=False, float_format="%.5f")
    model, scores = work / "lai.uavlai", work / "scores.json"
    trait = ["--target", "lai", "--json", scores]
    for label, target_s, words, slow in (
        ("train, 160 rows", 30, ["train", tables[160], *trait, "-o", model], False),
        (
            "predict, 20,000 rows of CSV",
            5,
            ["predict", model, tables[20_000], "-o", work / "lai.gpkg"],
            False,
        ),
        ("compare, 160 rows", 120, ["compare", tables[160], *trait], True),
        ("train, 5,000 rows", None, ["train", tables[5000], *trait, "-o", work / "large.uavlai"], True),
    ):
        timing = time_process([*UAVLAI, *words, "--overwrite"], runs=1 if slow else runs, warm_up=not slow)
        r2 = f"{json.loads(scores.read_text())['r2']:.3f}" if words[0] == "train" else ""
        cost = (f"{timing.seconds:.1f}", f"{timing.cpu_seconds:.1f}", f"{timing.peak_mb:.0f}")
        yield [label, *cost, str(target_s or ""), r2]


def tree_rows() -> Iterator[list[str]]:
    """What our own trees gain: CPU seconds to fit 200 on 160 rows, and RMSE on 1,000 new rows."""
    (X, y), (new, truth) = (
        (table.iloc[:, 3:].to_numpy(), table["lai"].to_numpy())
        for table in (feature_table(160), feature_table(1000, 1))
    )
    shared = {"n_estimators": 200, "max_features": 1 / 3, "random_state": 0}
    boosting = {"learning_rate": 0.04, "min_samples_leaf": 5, "max_depth": 3, "max_features": 1 / 3}
    for label, ours, peer in (
        ("Random forest", grow_forest, ensemble.RandomForestRegressor(**shared)),
        ("Extra trees", partial(grow_forest, random_cuts=True), ensemble.ExtraTreesRegressor(**shared)),
        (
            "Histogram boosting",
            partial(boost_trees, learning_rate=0.04, depth=3, feature_share=1 / 3),
            ensemble.HistGradientBoostingRegressor(max_iter=200, random_state=0, **boosting),
        ),
    ):
        ours(X[:10], y[:10])  # Loads the compiled code.
        seconds, errors = [], []
        for fit in (ours, peer.fit):
            start = process_time()
            fitted = fit(X, y)
            seconds.append(process_time() - start)
            errors.append(scores(truth, fitted.predict(new))["rmse"])
        yield [label, *(f"{value:.3f}" for value in (*seconds, *errors)), f"{seconds[1] / seconds[0]:.0f}x"]


def main() -> None:
    options = benchmark_parser(__doc__).parse_args()
    header = [
        "Work, on 574 simulated predictors",
        "Seconds",
        "CPU seconds",
        "Peak MB",
        "Target, s",
        "Held-out R2",
    ]
    print_table(header, measure(options.work, options.runs))
    print()
    print_table(
        ["200 trees", "Our CPU s", "scikit-learn's", "Our RMSE", "scikit-learn's", "Gain"], tree_rows()
    )


if __name__ == "__main__":
    main()
