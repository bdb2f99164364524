"""Intervals on a site, year or stage that the model never saw, and the gain from five readings there.

The tables are public, in UAVLAI_REAL_DATA/tables. The readings themselves are left out of the score.
For comparison, the best offset and the best straight line are fitted to all of a site's readings, and
theory gives what five readings can keep of that line.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import uavlai
from benchmarks.accuracy_models import TABLES, Table
from benchmarks.timing import benchmark_parser, print_table

READINGS, DRAWS = 5, 50
CORRECTIONS = (
    "RMSE left by 5 random readings",
    "By 5 from `sample`",
    "By the best offset",
    "By the best line",
    "By a line from 5, in theory",
)
_NAMED = {table.name: table for table in TABLES}
# Other groups and traits of the same tables. These played no part in the design.
FURTHER = tuple(
    _NAMED[name]._replace(target=target, group=group)
    for name, target, group in (
        ("ynsd-2017", "lai", "plot"),
        ("lesquerella", "biomass_dry", "stage"),
        ("saltmarsh", "height_cm", "date"),
        ("saltmarsh", "height_cm", "height_form"),
        ("korea-maize", "lai", "cultivar"),
        ("korea-maize", "lai", "month"),
        ("swiss-wheat-s2", "lai", "field"),
        ("swiss-wheat-s2", "lai", "month"),
    )
)
UNREAD = (
    ("ynsd-2017", "", "date", 0),
    ("hyperprop-swir", "", "date", 0),
    ("swiss-wheat-s2", "", "site", 0),
    ("swiss-wheat-s2", "site == 'Strickhof'", "date", 0),
    ("korea-maize", "year == 2018", "date", 3),
    ("korea-maize", "year == 2018", "date", 4),
    ("korea-maize", "year == 2021", "date", 3),
    ("korea-maize", "year == 2021", "date", 4),
    ("lesquerella", "year == 2008", "date", 8),
    ("lesquerella", "year == 2009", "date", 6),
)
# A stage is a third of the rows, by the day of the year.
_DERIVED = {
    "month": lambda frame: frame["date"].str[5:7],
    "stage": lambda frame: pd.qcut(frame["doy"], 3, labels=False),
}


def left_by_few(predicted: np.ndarray, errors: np.ndarray) -> float:
    """The mean square error that a line through `READINGS` random readings leaves, at best.

    Its offset and slope are each shrunk as far as is best for their true size, which no user knows.
    """
    terms = np.array([errors.mean(), errors @ (predicted - predicted.mean()) / predicted.std() / len(errors)])
    scatter = errors.var() - terms[1] ** 2
    return float(scatter + np.sum(terms**2 * scatter / (READINGS * terms**2 + scatter)))


def new_sites(frame: pd.DataFrame, table: Table) -> list[float]:
    """The share of rows in their interval, and the RMSE left by each of `CORRECTIONS`."""
    frame, target = frame.copy().assign(row=np.arange(len(frame)).astype(str)), table.target
    random, inside, squares = np.random.default_rng(0), [], np.zeros((len(CORRECTIONS), 2))
    for _, site in frame.groupby(table.group):
        model = uavlai.train(
            frame.drop(site.index), target=target, features=table.features, group=table.group
        )
        # Each row is read on its own, so the readings are joined by row.
        new = site[["row", *site.filter(["date"]), *model.predictors]]
        before = model.predict(new)
        inside += list(site[target].between(before[f"{target}_low"], before[f"{target}_high"]))
        if len(site) <= 2 * READINGS:
            continue
        plain = before[f"{target}_pred"]
        errors = site[target] - plain
        for degree in (0, 1):
            left = errors - np.polyval(np.polyfit(plain, errors, degree), plain)
            squares[2 + degree] += left @ left, errors @ errors
        squares[4] += len(site) * left_by_few(plain.to_numpy(), errors.to_numpy()), errors @ errors
        picked = uavlai.sample(new, READINGS, model=model, id="row")["plot_id"]
        draws = [random.choice(site["row"], READINGS, replace=False) for _ in range(DRAWS)]
        for rows in (*draws, picked):
            read = site["row"].isin(rows)
            after = model.predict(new, truth=site[read].filter(["row", "date", target]), id="row")
            misses = [(each[f"{target}_pred"] - site[target])[~read] for each in (after, before)]
            squares[int(rows is picked)] += np.square(misses).sum(axis=1)
    return [float(np.mean(inside)), *np.sqrt(squares[:, 0] / squares[:, 1])]


def rows_of(folder: Path, tables: Sequence[Table]) -> Iterator[list[str]]:
    found = []
    for table in tables:
        frame = pd.read_csv(folder / f"{table.name}.csv").copy()
        if table.group not in frame:
            frame[table.group] = _DERIVED[table.group](frame)
        found.append(new_sites(frame, table))
        name = f"{table.name}, `{table.target}` by `{table.group}`"
        yield [name, f"{found[-1][0]:.0%}", *(f"{r:.2f}" for r in found[-1][1:])]
    means = np.exp(np.log(found).mean(axis=0))
    yield ["Mean", f"{np.mean(found, axis=0)[0]:.0%}", *(f"{ratio:.2f}" for ratio in means[1:])]


def default_model(frame: pd.DataFrame, table: Table, unread: Iterable[pd.Series]) -> list[str]:
    """Without `group`: the rows in their interval, its width, and the rows that are flagged for the step."""
    target, found = table.target, []
    for rows in unread:
        model = uavlai.train(frame[~rows], target=target, features=table.features)
        found.append(model.predict(frame)[rows])
    new = pd.concat(found)
    inside = new[target].between(new[f"{target}_low"], new[f"{target}_high"])
    width = (new[f"{target}_high"] - new[f"{target}_low"]).mean() / frame[target].std()
    flagged = new["qc_flags"].str.contains("untested_flight|little_skill|early_stage|late_stage")
    shares = inside, flagged, inside | (new["qc_flags"] != "")
    return [f"{width:.2f}", *(f"{share.mean():.0%}" for share in shares)]


def default_rows(folder: Path) -> Iterator[list[str]]:
    """Each date or site left out in turn or, with a number, only so many random dates read."""
    random = np.random.default_rng(1)
    for name, query, column, read in UNREAD:
        frame = pd.read_csv(folder / f"{name}.csv").copy()
        frame = frame.query(query) if query else frame
        values = frame[column].unique()
        unread = [frame[column] == value for value in values]
        if read:
            unread = [~frame[column].isin(random.choice(values, read, replace=False)) for _ in range(8)]
        title = f"{name}{f' ({query})' * bool(query)}, " + (
            f"{read} dates read" if read else f"by `{column}`"
        )
        yield [title, *default_model(frame, _NAMED[name], unread)]


def main() -> None:
    benchmark_parser(__doc__).parse_args()
    if not (folder := os.environ.get("UAVLAI_REAL_DATA")):
        print("Skipped: UAVLAI_REAL_DATA is not set.")
        return
    header = ["Each group held out", "In interval", *CORRECTIONS]
    for tables in (TABLES, FURTHER):
        print_table(header, rows_of(Path(folder, "tables"), tables))
        print()
    header = [
        "Default model",
        "Width, in deviations of the trait",
        "In interval",
        "Flagged for the step",
        "Inside or any flag",
    ]
    print_table(header, default_rows(Path(folder, "tables")))


if __name__ == "__main__":
    main()
