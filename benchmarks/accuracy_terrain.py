"""How often LiDAR heights are right or flagged on random simulated trials, and how well their error holds."""

from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import uavlai
from benchmarks.timing import benchmark_parser, print_table
from uavlai.columns import split_flags
from uavlai.simulation import point_truth, random_trial, write_flight

# Lower seeds were in view while the method was made.
FIRST_SEED = 60_000
INPUTS = {"LiDAR": ["las"], "LiDAR with `--dtm`": ["las", "dtm"]}


def trial_rows(seed: int, folder: Path) -> pd.DataFrame:
    """For each input and plot: whether it is right, flagged, and within its stated error."""
    field, flight = random_trial(seed)
    files = write_flight(field, flight, folder, ["las", "dtm"])
    true, rows = point_truth(field, flight).fillna({"h95": 0}), []
    for name, sensors in INPUTS.items():
        found = uavlai.extract(files["plots"], **{sensor: files[sensor] for sensor in sensors}).table
        off = abs(found.lidar_h95 - true.h95)
        right = (off <= np.maximum(0.02, 0.05 * true.h95)) & (abs(found.lidar_cover - true.cover) <= 0.05)
        right &= (abs(found.lidar_pai - true.pai) <= 0.3) | (found.lidar_pai.isna() & true.pai.isna())
        flagged = [bool(set(split_flags(cell)) - {"lidar_no_plants"}) for cell in found.qc_flags]
        within = off <= found.qc_lidar_height_error
        rows.append(pd.DataFrame({"input": name, "right": right, "flagged": flagged, "within": within}))
    return pd.concat(rows)


def score_trials(
    parser: ArgumentParser, rows_of: Callable[[int, Path], pd.DataFrame], first_seed: int
) -> None:
    """Print the shares of the plots that are right and flagged, for each input."""
    parser.add_argument("--trials", type=int, default=200)
    given = parser.parse_args()
    seeds = range(first_seed, first_seed + given.trials)
    plots = pd.concat(rows_of(seed, given.work / "accuracy-terrain") for seed in seeds)
    rows = []
    for name, own in plots.groupby("input", sort=False):
        shares = own.right, own.right | own.flagged, own.flagged[own.right], own.within
        rows.append([name, *(f"{100 * share.mean():.1f} %" for share in shares)])
    print(f"{given.trials} simulated trials of six plots\n")
    print_table(
        ["Input", "Right", "Right or flagged", "Right plots flagged", "H95 within the stated error"], rows
    )


if __name__ == "__main__":
    score_trials(benchmark_parser(__doc__), trial_rows, FIRST_SEED)
