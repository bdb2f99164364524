"""From the rows of a map's cells and windows to its layers."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, Column, split_flags
from uavlai.methods.geometry.lattice import Lattice
from uavlai.models.data.predictors import PREDICTION_ENDINGS
from uavlai.outputs.tables import json_values
from uavlai.workflows.features import Features

if TYPE_CHECKING:
    import xarray as xr

    from uavlai.workflows.modelling.model import Model

_OUTSIDE = "outside_training"
# Bare soil is a finding, and no reason for caution.
_NO_CAUTION = "_no_plants"
# A cell takes a flag of its windows when those that have it weigh this much in its prediction.
_FLAGGED_SHARE = 0.5
# A GeoTIFF's bands share one type, and float32 holds whole numbers of 24 bits.
_MOST_FLAGS = 24


class Part(NamedTuple):
    """The places of a lattice that were `measured`. Their rows of the table run from the north-west."""

    lattice: Lattice
    measured: np.ndarray
    side_m: float

    def grid(self, rows: pd.Series) -> np.ndarray:
        values = np.full(self.lattice.shape, np.nan, np.float32)
        values[self.measured] = rows.to_numpy(np.float32, na_value=np.nan)
        return values

    def flags(self, rows: pd.Series) -> dict[str, np.ndarray]:
        """Where each flag that calls for caution was raised."""
        codes, cells = pd.factorize(rows)
        raised = [split_flags(cell) for cell in cells]
        names = dict.fromkeys(flag for flags in raised for flag in flags if not flag.endswith(_NO_CAUTION))
        return {
            name: self.grid(pd.Series(np.array([name in own for own in raised])[codes])) == 1
            for name in names
        }


def as_dataset(features: Features, cells: Part, model: Model | None, windows: Part | None) -> xr.Dataset:
    """The table holds the cells' rows, then the windows'."""
    import xarray as xr

    count, lattice = np.count_nonzero(cells.measured), cells.lattice
    rows, described = features.table.iloc[:count], features
    numbers = rows.select_dtypes("number")
    layers = {name: cells.grid(rows[name]) for name in numbers if not name.startswith("qc_")}
    layers = {name: values for name, values in layers.items() if np.isfinite(values).any()}
    coverage = numbers.filter(regex="^qc_.*_coverage$")
    has_data = cells.grid((coverage > 0).any(axis=1)) == 1 if len(coverage.columns) else cells.measured
    flags = cells.flags(rows[FLAGS])
    if model and windows:
        described = model.predict(
            replace(features, table=_as_whole(features.table.iloc[count:], windows.side_m))
        )
        rows = described.table
        for name in (model.target + ending for ending in PREDICTION_ENDINGS):
            layers[name] = windows.lattice.interpolate(windows.grid(rows[name]), lattice)
        used = rows[FLAGS].where(rows[f"{model.target}_pred"].notna(), "")
        for name, raised in windows.flags(used).items():
            # At the edge of the data a window is always cut short. The cell's own coverage is what counts.
            if not name.endswith("_partial_coverage"):
                flags[name] = flags.get(name, False) | (
                    windows.lattice.interpolate(raised, lattice) >= _FLAGGED_SHARE
                )
        layers[_OUTSIDE] = flags.get(_OUTSIDE, np.zeros(lattice.shape))

    names = sorted(name for name, raised in flags.items() if raised[has_data].any())
    masks = [2 ** min(rank, _MOST_FLAGS - 1) for rank in range(len(names))]
    layers[FLAGS] = np.zeros(lattice.shape, int)
    for name, mask in zip(names, masks, strict=True):
        layers[FLAGS] |= flags[name] * mask

    def variable(name: str) -> tuple[tuple[str, str], np.ndarray, dict[str, object]]:
        column = described.columns.get(name, Column(name))
        attrs: dict[str, object] = {"long_name": column.label, "units": column.unit}
        if name == FLAGS:
            attrs |= {"flag_masks": masks, "flag_meanings": " ".join(names)}
        return ("y", "x"), np.where(has_data, layers[name], np.nan).astype(np.float32), attrs

    step = lattice.step_m
    attrs = {
        "crs": features.table.crs.to_wkt(),
        "transform": (step, 0.0, float(lattice.x[0] - step / 2), 0.0, -step, float(lattice.y[0] + step / 2)),
        "notes": "\n".join(described.run["notes"]),
        "run": json.dumps(json_values(described.run)),
    }
    return xr.Dataset({name: variable(name) for name in layers}, {"y": lattice.y, "x": lattice.x}, attrs)


def _as_whole(windows: pd.DataFrame, side_m: float) -> pd.DataFrame:
    """Scale the one feature that grows with area, in windows that an edge cuts short."""
    if "lidar_plant_points" not in windows:
        return windows
    seen = windows.area * windows["qc_lidar_coverage"] / side_m**2
    return windows.assign(lidar_plant_points=windows["lidar_plant_points"] / seen.where(seen > 0))
