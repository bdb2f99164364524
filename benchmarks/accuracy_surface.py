"""How often a surface model's heights are right or flagged on simulated trials, and their error holds."""

from pathlib import Path

import numpy as np
import pandas as pd

import uavlai
from benchmarks.accuracy_terrain import score_trials
from benchmarks.timing import benchmark_parser
from uavlai.columns import split_flags
from uavlai.simulation import random_trial, surface_truth, write_flight

# Lower seeds were in view while the method was made.
FIRST_SEED = 60_000
INPUTS = {
    "Surface model": ["dsm"],
    "Surface model with `--rgb`": ["dsm", "rgb"],
    "Surface model with `--dtm`": ["dsm", "dtm"],
}


def trial_rows(seed: int, folder: Path) -> pd.DataFrame:
    """For each input and plot: whether it is right, flagged, and within its stated error."""
    field, flight = random_trial(seed)
    files = write_flight(field, flight, folder, ["dsm", "dtm", "rgb"])
    true, rows = surface_truth(field, flight).fillna({"h95": 0}), []
    for name, sensors in INPUTS.items():
        found = uavlai.extract(files["plots"], **{sensor: files[sensor] for sensor in sensors}).table
        off = abs(found.dsm_h95 - true.h95)
        right = (off <= np.maximum(0.02, 0.05 * true.h95)) & (abs(found.dsm_cover - true.cover) <= 0.05)
        flagged = [
            any(flag.startswith("dsm_") and flag != "dsm_no_plants" for flag in split_flags(cell))
            for cell in found.qc_flags
        ]
        within = off <= found.qc_dsm_height_error
        rows.append(pd.DataFrame({"input": name, "right": right, "flagged": flagged, "within": within}))
    return pd.concat(rows)


if __name__ == "__main__":
    score_trials(benchmark_parser(__doc__), trial_rows, FIRST_SEED)
