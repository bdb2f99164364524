"""A season's result: all flights' measurements as one table, with a row per plot and date."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, KEYS, join_flags
from uavlai.errors import InputError
from uavlai.readers.season import SeasonFile
from uavlai.sensors.contract import Measurement
from uavlai.sensors.registry import find_sensor
from uavlai.workflows.features import Features
from uavlai.workflows.fusion import describe_methods, fuse
from uavlai.workflows.season.flights import Delivery

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

_BAND_LAYERS = ("band_mean", "band_std")
_FLAGS = {
    "flight_failed": "A sensor's files could not be used. The layer flights says why.",
    "flight_kept": "A sensor's files are missing, and its values are those last measured from them.",
}


class Season(Features):
    """The result of `season`: a row of features for each plot and date, and a row of traits for each plot.

    Parameters
    ----------
    table : GeoDataFrame
        As in `Features`, by date and then in the plots' order. `dataset` is the same in xarray.
    layers : dict of DataFrame
        Those of `Features`, and `flights`, `truth`, `traits` and `curves`.
    columns : dict of Column
        Each column's label, unit and meaning.
    run : dict
        As in `Features`. Under `season` it has what was decided on each flight, `sown` and the `failures`.
    folder : Path, optional
        Where its file was read from. Inputs that have moved are looked for from there.

    Examples
    --------
    >>> import uavlai
    >>> flight = {"date": "2025-06-02", "rgb": "sample_data/rgb.tif"}
    >>> result = uavlai.season({"plots": "sample_data/plots.geojson", "flights": [flight]})
    >>> result.dataset["rgb_cover"].dims, result.flights["status"].tolist()
    (('plot_id', 'date'), ['ok'])
    """

    # The dates and sensors that this run took from its cache.
    reused: Sequence[str] = ()

    @property
    def flights(self) -> pd.DataFrame:
        """A row per date and sensor: its files, whether it could be measured, and its shift."""
        return self.layers["flights"]

    @property
    def traits(self) -> pd.DataFrame:
        """The season traits of each plot; empty until there are three flights."""
        return self.layers.get("traits", pd.DataFrame(columns=["plot_id"]))

    @property
    def failures(self) -> list[str]:
        """What could not be done, and why. The rest of the season is whole."""
        return self.run["season"]["failures"]

    @property
    def dataset(self) -> xr.Dataset:
        """Features by `plot_id` and `date`, bands by `wavelength` too; attributes and traits by plot."""
        import xarray as xr

        plots, dates = self.table["plot_id"].unique(), np.unique(self.table["date"])
        grid, shape = pd.MultiIndex.from_product([plots, dates], names=KEYS), (len(plots), len(dates))
        rows = pd.DataFrame(self.table).drop(columns="geometry").set_index(KEYS).reindex(grid)
        attributes = [name for name in self.run["attributes"] if name in rows]
        fixed = rows[attributes].groupby("plot_id").first().reindex(plots)
        traits = pd.DataFrame(self.traits).drop(columns=["geometry", *attributes], errors="ignore")

        def variables(frame: pd.DataFrame, dims: list[str]) -> dict[str, Any]:
            return {
                name: (dims, values.to_numpy().reshape(shape[: len(dims)]), self._described(name))
                for name, values in frame.items()
            }

        data = variables(rows.drop(columns=attributes), KEYS)
        data |= variables(traits.set_index("plot_id").reindex(plots), ["plot_id"])
        coords = {"plot_id": np.asarray(plots, object), "date": dates} | variables(fixed, ["plot_id"])
        for name in (name for name in _BAND_LAYERS if name in self.layers):
            bands = self.layers[name].set_index(KEYS).reindex(grid)
            data[name] = ([*KEYS, "wavelength"], bands.to_numpy(float).reshape(*shape, -1))
            coords["wavelength"] = ("wavelength", bands.columns.astype(float), {"units": "nm"})
        return xr.Dataset(data, coords)

    def figure(self) -> Figure:
        """The growth curves, one panel for each column that has season traits."""
        from uavlai.outputs.figures.season import curves_figure

        if "curves" not in self.layers:
            raise InputError("There are no growth curves to draw. They need three flights.")
        return curves_figure(self.table, self.layers["curves"], self.columns)

    def _described(self, name: str) -> dict[str, str]:
        column = self.columns.get(name)
        return {"long_name": column.label, "units": column.unit} if column else {}

    def __repr__(self) -> str:
        return super().__repr__() + (f"; {len(self.failures)} failed" if self.failures else "")


def assemble(season: SeasonFile, plots: gpd.GeoDataFrame, deliveries: Sequence[Delivery]) -> Season:
    """The measured flights' rows, by date and then in the plots' order. Notes and failures are left empty."""
    sensors = {item.sensor: find_sensor(item.sensor).prefix for item in deliveries if item.measurement}
    parts = []
    for flight in season.flights:
        flown = [item for item in deliveries if item.flight is flight]
        if not any(item.measurement for item in flown):
            continue
        # Sensors that did not fly take part too, so that the user's attributes are named alike on all dates.
        measurements = {sensor: Measurement(pd.DataFrame(index=range(len(plots)))) for sensor in sensors}
        measurements |= {item.sensor: item.measurement for item in flown if item.measurement}
        part = fuse(plots, flight.date, measurements, season.settings, [])
        if raised := [f"flight_{item.status}" for item in flown if item.status != "ok"]:
            part.table[FLAGS] = [join_flags([flags, *raised]) for flags in part.table[FLAGS]]
        parts.append(part)

    table = pd.concat([part.table for part in parts], ignore_index=True)
    order = sorted(table, key=lambda name: (name == "geometry", name == FLAGS, name.startswith("qc_")))
    result = Season(table[order], run=parts[0].run)
    for name in dict.fromkeys(name for part in parts for name in part.layers):
        layer = pd.concat([part.layers.pop(name) for part in parts if name in part.layers], ignore_index=True)
        if name in _BAND_LAYERS:
            layer = layer[KEYS + sorted(layer.columns.drop(KEYS), key=float)]
        result.layers[name] = layer
    result.layers["flights"] = _flight_table(deliveries)
    for part in parts:
        result.columns |= part.columns

    named = {"season": season.path, "plots": season.plots, "dtm": season.dtm, "truth": season.truth}
    inputs: list[tuple[str, Any, str | None]] = [
        (name, path, None) for name, path in named.items() if not isinstance(path, pd.DataFrame | None)
    ]
    inputs += [(item.sensor, path, item.flight.day) for item in deliveries for path in item.paths]
    records: dict[str, dict[str, Any]] = {}
    for item in deliveries:
        if item.measurement:
            records.setdefault(item.flight.day, {})[sensors[item.sensor]] = item.measurement.record
    result.run["flags"] |= _FLAGS
    result.run |= {
        "inputs": [{"sensor": sensor, "path": str(path), "date": day} for sensor, path, day in inputs],
        "sensors": {prefix: _agreed(records, prefix) for prefix in sensors.values()},
        "notes": [],
        "season": {
            "flights": records,
            "settings": _own_settings(season),
            "failures": [],
            "files": {item.title: list(map(str, item.paths)) for item in deliveries if item.measurement},
        },
    }
    if season.sown:
        result.run["season"]["sown"] = f"{season.sown:%Y-%m-%d}"
    describe_methods(result, sensors, season.settings)
    return result


def _own_settings(season: SeasonFile) -> dict[str, dict[str, Any]]:
    """By date, the settings in which a flight differs from the season."""
    shared = season.settings.as_dict()
    own = {
        flight.day: {
            name: value
            for name, value in flight.settings.as_dict().items()
            if name != "workers" and value != shared.get(name)
        }
        for flight in season.flights
    }
    return {day: settings for day, settings in own.items() if settings}


def _agreed(records: dict[str, dict[str, Any]], prefix: str) -> dict[str, Any]:
    """What a sensor decided alike on every date."""
    first, *others = (record[prefix] for record in records.values() if prefix in record)
    return {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}


def _flight_table(deliveries: Sequence[Delivery]) -> pd.DataFrame:
    rows = [
        {
            "date": item.flight.date,
            "sensor": item.sensor,
            "files": "; ".join(path.name for path in item.paths),
            "status": item.status,
            "message": item.failure or item.missing,
            "shift_east_m": item.shift[0] if item.shift and not item.failure else np.nan,
            "shift_north_m": item.shift[1] if item.shift and not item.failure else np.nan,
            "shift_applied": item.moved and not item.failure,
            "shift_note": "" if item.failure else item.shift_note,
        }
        for item in deliveries
    ]
    return pd.DataFrame(rows).astype({"date": "datetime64[ns]"})
