"""Read back what a season's stored result holds of each delivery."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavlai.columns import FLAGS, KEYS, STD_PREFIX, join_flags, split_flags
from uavlai.outputs.geopackage.user_columns import own_columns
from uavlai.readers.crs import metric_crs, reproject
from uavlai.readers.result import read_result
from uavlai.readers.season import SeasonFile
from uavlai.readers.tables.band_columns import band_columns
from uavlai.readers.tables.table import read_table
from uavlai.results.result import FEATURES, Result
from uavlai.results.run import Basis, Run, flight_settings
from uavlai.sensors.contract import Measurement
from uavlai.sensors.location import Location
from uavlai.workflows.season.flights import FILE, Delivery

# Version 0.1 did not record who made which layer. Any not listed here are from other packages' sensors.
_FIRST_LAYERS = {
    "season": ["flights", "truth", "traits", "curves"],
    "cube": ["band_mean", "band_std"],
    "las": ["lidar_pad"],
    "rgb": [],
    "dsm": [],
}
_SAME_OUTLINE_M = 0.001


class Earlier:
    """The result that a run is about to replace. Its tables are read only if they are needed."""

    def __init__(self, file: Path, run: dict[str, Any], season: SeasonFile, plots: gpd.GeoDataFrame) -> None:
        self.file, self.run, self.season, self.plots = file, cast(Run, run), season, plots
        self.layers: list[str] = run.get("layers", [])
        self.titles = run["season"].get("files", {}).keys()

    @cached_property
    def result(self) -> Result:
        """Without the user's columns and the predictions."""
        if self.file.suffix.lower() == ".gpkg":
            result = read_result(self.file)
            ours = [*own_columns(self.file)[FEATURES], "geometry"]
            result.table = result.table[[name for name in result.table if name in ours]]
        else:
            result = _unflattened(read_table(self.file).drop(columns=self._attributes, errors="ignore"))
        targets = self.run.get("predictions", {})
        predicted = [f"{target}_{part}" for target in targets for part in ("pred", "low", "high")]
        result.table = result.table.drop(columns=predicted, errors="ignore")
        return result

    def release(self) -> None:
        """Let go of the tables, which grow with the flights. They are read again if they are needed."""
        vars(self).pop("result", None)

    @property
    def _attributes(self) -> list[str]:
        return self.run.get("attributes", list(self.plots.columns.drop("plot_id")))

    def paths(self, title: str) -> list[Path]:
        """The files that were measured, where they would be now if the project has been moved."""
        paths = [Path(path) for path in self.run["season"]["files"][title]]
        for entry in self.run.get("inputs", []):
            if entry["sensor"] == "season":
                then, now = Path(entry["path"]).parent, self.season.folder
                return [now / path.relative_to(then) if path.is_relative_to(then) else path for path in paths]
        return paths

    def basis(self, item: Delivery) -> Basis:
        """What the stored values rest on. Version 0.1 did not record it, so there it is pieced together."""
        if recorded := self.run["season"].get("bases", {}).get(item.title):
            return recorded
        sensor, day = item.method, item.flight.day
        settings = flight_settings(self.run, day)
        settings |= {name: FILE for name in item.flight.settings.files() if settings.get(name)}
        recipe = {name: value for name, value in settings.items() if name in item.basis.get("recipe", {})}
        basis = Basis(method=self.run.get("methods", {}).get(sensor.prefix, 1), recipe=recipe)
        if "inputs" in self.run and (flights := self.result.layers.get("flights")) is not None:
            for row in flights[(flights["date"] == day) & (flights["sensor"] == item.sensor)].itertuples():
                if row.shift_applied:  # The others have no known error, and may be false.
                    shift = (row.shift_east_m, row.shift_north_m)
                    basis["location"] = Location(shift, note=row.shift_note, applied=True)._asdict()
        return basis

    def rows(self, day: str) -> pd.DataFrame:
        """The features of one date."""
        return self.result.table[self.result.table["date"] == day].drop_duplicates("plot_id")

    def stale_plots(self, item: Delivery) -> pd.Series:
        """The names of its stored plots that are now gone, or have another polygon."""
        if (digest := self.basis(item).get("plots")) == item.basis["plots"]:
            return pd.Series()
        rows = self.rows(item.flight.day)
        places = pd.Index(self.plots["plot_id"]).get_indexer(rows["plot_id"])
        if not isinstance(rows, gpd.GeoDataFrame):  # A flat table cannot show which polygons have changed.
            return rows["plot_id"][(places < 0) | (digest is not None)]
        crs = metric_crs(self.plots)
        then, now = (gpd.GeoSeries(reproject(side, crs)) for side in (rows, self.plots.iloc[places]))
        same = (then.hausdorff_distance(now) < _SAME_OUTLINE_M) | (then.is_empty & now.is_empty)
        return rows["plot_id"][(places < 0) | ~same.to_numpy()]

    def removed_plots(self, item: Delivery) -> pd.Series:
        """The names of its stored plots that are now gone. One whose polygon has a new name is not."""
        if self.basis(item).get("plots") == item.basis["plots"]:
            return pd.Series()
        rows = self.rows(item.flight.day)
        gone = rows[~rows["plot_id"].isin(self.plots["plot_id"])]
        if gone.empty or not isinstance(gone, gpd.GeoDataFrame):
            return gone["plot_id"]
        crs = metric_crs(self.plots)
        then, now = (shapely.centroid(reproject(side, crs)) for side in (gone, self.plots))
        renamed = shapely.STRtree(now).query(then, "dwithin", _SAME_OUTLINE_M)[0]
        return gone["plot_id"].drop(gone.index[renamed])

    def measurement(self, item: Delivery, without: Collection[str] = ()) -> Measurement:
        """Its stored values in the order of today's plots, but for those named in `without`."""
        sensor, day, ids = item.method, item.flight.day, pd.Index(self.plots["plot_id"])
        rows, wanted = pd.DataFrame(self.rows(day)).set_index("plot_id"), ids[~ids.isin(without)]
        rows = rows.reindex(wanted).reindex(ids).reset_index(drop=True)
        # A sensor named rgb must not take the columns of one named rgb_night.
        prefixes = sorted(self.run["season"]["flights"][day], key=len, reverse=True)

        def is_own(name: str) -> bool:
            owners = (prefix for prefix in prefixes if name.removeprefix("qc_").startswith(f"{prefix}_"))
            return next(owners, None) == sensor.prefix

        def own_flags(cell: object) -> str:
            return join_flags(flag for flag in split_flags(cell) if is_own(flag) or flag in sensor.flags)

        table = rows[list(filter(is_own, rows))].copy()
        table[FLAGS] = list(map(own_flags, rows.get(FLAGS, [""] * len(rows))))
        basis, layers = self.basis(item), {}
        others = set(self.result.layers).difference(*_FIRST_LAYERS.values())
        for name, layer in self.result.layers.items():
            if name in basis.get("layers", _FIRST_LAYERS.get(item.sensor, others)) and "date" in layer:
                dated = layer[(layer["date"] == day) & layer["plot_id"].isin(wanted)]
                if dated.drop(columns=KEYS).notna().any(axis=None):
                    layers[name] = dated.drop(columns=KEYS).set_axis(ids.get_indexer(dated["plot_id"]))
        known = self.result.columns
        names = (name for frame in (table, *layers.values()) for name in frame if name != FLAGS)
        columns = {name: known[name] for name in names if name in known and name not in sensor.columns}
        record = self.run["season"]["flights"][day][sensor.prefix]
        return Measurement(table, layers, record, basis.get("notes", []), columns)


def _unflattened(flat: pd.DataFrame) -> Result:
    """The reverse of `Result.flat`."""
    flat = flat.assign(date=pd.to_datetime(flat["date"]).astype("datetime64[ns]"))
    layers = {}
    for name, prefix in (("band_mean", ""), ("band_std", STD_PREFIX)):
        if bands := list(band_columns(flat.columns, prefix)):
            values = flat[bands].astype(np.float64).rename(columns=lambda band: band.removeprefix(STD_PREFIX))
            layers[name], flat = pd.concat([flat[KEYS], values], axis=1), flat.drop(columns=bands)
    return Result(flat, layers)
