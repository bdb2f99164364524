"""From the rows of a map's cells to its layers."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, Column, is_finding, split_flags
from uavlai.methods.geometry.lattice import Lattice
from uavlai.outputs.tables import json_values
from uavlai.workflows.features import Features

if TYPE_CHECKING:
    import xarray as xr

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
        names = dict.fromkeys(flag for flags in raised for flag in flags if not is_finding(flag))
        by_code = {name: np.array([name in own for own in raised]) for name in names}
        return {name: self.grid(pd.Series(has[codes])) == 1 for name, has in by_code.items()}

    def as_whole(self, features: Features) -> pd.DataFrame:
        """The table of these places, with counts and sums as if no edge had cut any place short."""
        table, scaled = features.table, {}
        for prefix in features.run["sensors"]:
            seen = table.area * table.get(f"qc_{prefix}_coverage", 1) / self.side_m**2
            for name, column in features.columns.items():
                if column.grows_with_area and name.startswith(f"{prefix}_"):
                    scaled[name] = table[name] / seen.where(seen > 0)
        return table.assign(**scaled)


class Layers(NamedTuple):
    """The `values` and `flags` of the `cells` by name, as grids, and the result that describes them."""

    cells: Part
    values: dict[str, np.ndarray]
    flags: dict[str, np.ndarray]
    has_data: np.ndarray
    described: Features

    @classmethod
    def of(cls, features: Features, cells: Part) -> Layers:
        """From a result with a row for each cell."""
        numbers = cells.as_whole(features).select_dtypes("number")
        values = {name: cells.grid(numbers[name]) for name in numbers if not name.startswith("qc_")}
        values = {name: grid for name, grid in values.items() if np.isfinite(grid).any()}
        coverage = numbers.filter(regex="^qc_.*_coverage$")
        has_data = cells.grid((coverage > 0).any(axis=1)) == 1 if len(coverage.columns) else cells.measured
        return cls(cells, values, cells.flags(features.table[FLAGS]), has_data, features)


def as_dataset(found: Layers) -> xr.Dataset:
    """A variable for each layer, and one for all the flags."""
    import xarray as xr

    cells, values, flags, has_data, described = found
    layers, lattice = dict(values), cells.lattice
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
        "crs": described.table.crs.to_wkt(),
        "transform": (step, 0.0, float(lattice.x[0] - step / 2), 0.0, -step, float(lattice.y[0] + step / 2)),
        "notes": "\n".join(described.run["notes"]),
        "run": json.dumps(json_values(described.run)),
    }
    return xr.Dataset({name: variable(name) for name in layers}, {"y": lattice.y, "x": lattice.x}, attrs)
