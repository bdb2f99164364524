"""Accuracy of the models on public tables, in UAVLAI_REAL_DATA/tables.

Each fold is held out as a user would meet it: `train` sees only the other rows, and `predict` then gives the
held-out ones their values, intervals and flags. The yardstick is scikit-learn's PLS, tuned on the same rows.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold, LeaveOneGroupOut

import uavlai
from benchmarks.timing import benchmark_parser, print_table
from uavlai.models.data.dataset import Dataset
from uavlai.models.data.folds import subsample
from uavlai.models.estimators.trait import fit_model
from uavlai.models.validation.scores import scores, three_figures
from uavlai.workflows.modelling.training_data import training_data

PUBLISHED = ("plsr", "svr", "rfr", "hgbr")


class Table(NamedTuple):
    """`features` leave out noisy detector ends and water bands, which would handicap the yardstick."""

    name: str
    target: str
    group: str
    features: str


TABLES = (
    Table("ynsd-2017", "lai", "date", "bands"),
    Table("hyperprop-swir", "lai", "date", "bands"),
    Table("lesquerella", "biomass_dry", "year", "400-1000"),
    Table("saltmarsh", "biomass", "date", "400-1340,1460-1790,1960-2400"),
    Table("soybean-cover", "cover_pct", "row_block", "bands"),
    Table("vineyard-uav-features", "lai", "row_block", "mean_*,std_*,min_*,max_*,25_*,50_*,75_*"),
    Table("korea-maize", "lai", "year", "bands"),
    Table("swiss-wheat-s2", "lai", "site", "bands"),
)


def tuned_pls(data: Dataset, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Up to 20 components, chosen over five shuffled folds of the training rows."""
    X, y = data.X.to_numpy(), data.y

    def by_components(fit: np.ndarray, rows: np.ndarray) -> np.ndarray:
        pls = PLSRegression(min(20, X.shape[1])).fit(X[fit], y[fit])
        return y[fit].mean() + y[fit].std(ddof=1) * np.cumsum(
            pls.transform(X[rows]) * pls.y_loadings_, axis=1
        )

    folds = KFold(5, shuffle=True, random_state=0).split(train)
    errors = sum(((by_components(train[a], train[b]) - y[train[b], None]) ** 2).sum(axis=0) for a, b in folds)
    return by_components(train, test)[:, np.argmin(errors)]


def predictions(model: str, data: Dataset, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    return fit_model(model, data, train, test)[1]


def held_out(folder: Path, table: Table, grouped: bool) -> dict[str, float]:
    """RMSE by model, and the shares of rows inside the interval and flagged."""
    frame = pd.read_csv(folder / f"{table.name}.csv")
    options = {"target": table.target, "features": table.features, "group": table.group if grouped else None}
    data = training_data(frame, **options)
    splitter = LeaveOneGroupOut() if grouped else KFold(5, shuffle=True, random_state=0)
    predicted, ours = pd.DataFrame(np.nan, frame.index, ["PLS", *PUBLISHED]), []
    for train, test in splitter.split(frame, groups=frame[table.group] if grouped else None):
        predicted.loc[test, "PLS"] = tuned_pls(data, train, test)
        for name in PUBLISHED:
            predicted.loc[test, name] = predictions(name, data, train, test)
        ours.append(uavlai.train(frame.iloc[train], **options).predict(frame.iloc[test]))
    result = pd.concat(ours).sort_index()
    predicted["auto"] = result[f"{table.target}_pred"]
    inside = result[table.target].between(result[f"{table.target}_low"], result[f"{table.target}_high"])
    shares = {"inside": inside, "flagged": result["outside_training"]}
    return {
        **{name: scores(data.y, values)["rmse"] for name, values in predicted.items()},
        **{name: rows.mean() for name, rows in shares.items()},
    }


def rows_of(folder: Path, grouped: bool) -> Iterator[list[str]]:
    ratios, shares = {}, () if grouped else ("inside", "flagged")
    for table in TABLES:
        found = held_out(folder, table, grouped)
        ratios[table] = found["auto"] / np.array([found["PLS"], min(found[name] for name in PUBLISHED)])
        yield [
            f"{table.name}, `{table.group if grouped else table.target}`",
            *(three_figures(found[name]) for name in ("PLS", *PUBLISHED, "auto")),
            *(f"{ratio:.2f}" for ratio in ratios[table]),
            *(f"{found[name]:.0%}" for name in shares),
        ]
    means = {"Geometric mean": list(ratios.values())}
    if grouped:
        means["Dates, years and sites alone"] = [
            r for table, r in ratios.items() if table.group != "row_block"
        ]
    for label, values in means.items():
        yield [
            label,
            *[""] * 6,
            *(f"{r:.3f}" for r in np.exp(np.log(values).mean(axis=0))),
            *[""] * len(shares),
        ]


def sampling_rows(folder: Path, picks: int = 20, draws: int = 15) -> Iterator[list[str]]:
    """RMSE on the other rows, of `auto` fitted to the rows that `sample` picks or to random ones."""
    ratios = []
    for table in TABLES:
        frame = pd.read_csv(folder / f"{table.name}.csv").copy().reset_index(names="row")
        data = training_data(frame, target=table.target, features=table.features).grouped_by(None)
        picked = uavlai.sample(frame, picks, features=table.features, id="row")["plot_id"].to_numpy(int)
        chance = [subsample(len(frame), picks, seed) for seed in range(draws)]
        errors = []
        for rows in (picked, *chance):
            rest = np.delete(frame.index, rows)
            errors.append(scores(data.y[rest], predictions("auto", data, rows, rest))["rmse"])
        ratios.append(errors[0] / np.mean(errors[1:]))
        yield [table.name, three_figures(errors[0]), three_figures(np.mean(errors[1:])), f"{ratios[-1]:.2f}"]
    yield ["Geometric mean", "", "", f"{np.exp(np.log(ratios).mean()):.3f}"]


def main() -> None:
    benchmark_parser(__doc__).parse_args()
    if not os.environ.get("UAVLAI_REAL_DATA"):
        print("Skipped: UAVLAI_REAL_DATA is not set.")
        return
    folder = Path(os.environ["UAVLAI_REAL_DATA"], "tables")
    models = ["Tuned PLS", *PUBLISHED, "auto", "auto / tuned PLS", "auto / best of four"]
    for grouped, title in ((False, "RMSE over five shuffled folds"), (True, "RMSE with each group held out")):
        # Intervals on held-out groups are in accuracy_new_sites.
        shares = [] if grouped else ["In interval", "Flagged"]
        print_table([title, *models, *shares], rows_of(folder, grouped))
        print()
    print_table(
        ["RMSE from 20 measured rows", "Picked by sample", "Random, mean of 15", "Ratio"],
        sampling_rows(folder),
    )


if __name__ == "__main__":
    main()
