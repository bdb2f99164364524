"""How often a training flight in another unit is flagged, beside how far sound flights are missed anyway.

The tables are public, in UAVLAI_REAL_DATA/tables. A sound flight's miss is the ratio of its mean reading to
its mean prediction, by a model that was trained on the other dates.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import uavlai
from benchmarks.accuracy_models import TABLES
from benchmarks.timing import benchmark_parser, print_table

FACTORS = (1, 2.2, 0.45, 10, 0.1)
_FEWEST_READINGS = 5


def rows_of(folder: Path) -> Iterator[list[str]]:
    for table in TABLES:
        frame, target = pd.read_csv(folder / f"{table.name}.csv").copy(), table.target
        if "date" not in frame:
            continue
        options = {"target": target, "features": table.features}
        dates = [date for date, count in frame["date"].value_counts().items() if count >= _FEWEST_READINGS]
        held_out = uavlai.train(frame, group="date", **options).held_out
        by_date = held_out.groupby("date")[["observed", "predicted"]]
        means = by_date.mean()[by_date.size() >= _FEWEST_READINGS]
        ratios, flagged = means["observed"] / means["predicted"], dict.fromkeys(FACTORS, 0)
        for date in dates:
            on_date = frame["date"] == date
            for factor in FACTORS:
                slipped = frame.assign(**{target: frame[target].mask(on_date, factor * frame[target])})
                flags = uavlai.train(slipped, model="ridge", **options).predict(frame)["qc_flags"]
                flagged[factor] += flags[on_date].str.contains("doubtful_readings").all()
        yield [
            table.name,
            str(len(dates)),
            f"{ratios.min():.2f} to {ratios.max():.2f}",
            *map(str, flagged.values()),
        ]


def main() -> None:
    benchmark_parser(__doc__).parse_args()
    if not (folder := os.environ.get("UAVLAI_REAL_DATA")):
        print("Skipped: UAVLAI_REAL_DATA is not set.")
        return
    header = [
        "Table",
        "Dates",
        "Sound dates, read over predicted",
        "Flagged as published",
        *(f"At {k} times" for k in FACTORS[1:]),
    ]
    print_table(header, rows_of(Path(folder, "tables")))


if __name__ == "__main__":
    main()
