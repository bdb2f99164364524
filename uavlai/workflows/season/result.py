"""A season's result: all flights' measurements as one table, with a row per plot and date."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, KEYS, free_names
from uavlai.errors import InputError
from uavlai.workflows.features import Features

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

BAND_LAYERS = ("band_mean", "band_std")
OTHER_METHOD = "flight_other_method"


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
        traits = traits.set_index("plot_id").reindex(plots).rename(columns={FLAGS: "qc_trait_flags"})
        data |= variables(traits.rename(columns=free_names(traits.columns, [*data, "date"])), ["plot_id"])
        coords = {"plot_id": np.asarray(plots, object), "date": dates} | variables(fixed, ["plot_id"])
        for name in (name for name in BAND_LAYERS if name in self.layers):
            bands = self.layers[name].set_index(KEYS).reindex(grid)
            data[name] = ([*KEYS, "wavelength"], bands.to_numpy(float).reshape(*shape, -1))
            coords["wavelength"] = ("wavelength", bands.columns.astype(float), {"units": "nm"})
        return xr.Dataset(data, coords)

    def wide(self) -> pd.DataFrame:
        """A row per plot: its attributes, its season traits, and each feature as `rgb_cover_2025-06-30`.

        Of the quality columns it has only the flags. A sensor has no columns on a date that it did not fly.

        Returns
        -------
        DataFrame
            In the plots' order.

        Examples
        --------
        >>> import uavlai
        >>> flight = {"date": "2025-06-02", "rgb": "sample_data/rgb.tif"}
        >>> season = uavlai.season({"plots": "sample_data/plots.geojson", "flights": [flight]})
        >>> len(season.wide()["rgb_cover_2025-06-02"])
        32
        """
        rows = pd.DataFrame(self.table).drop(columns="geometry", errors="ignore")
        attributes = [name for name in self.run["attributes"] if name in rows]
        fixed = rows.drop_duplicates("plot_id").set_index("plot_id")[attributes]
        traits = pd.DataFrame(self.traits).set_index("plot_id").drop(columns=attributes, errors="ignore")
        names = [name for name in rows.drop(columns=KEYS + attributes) if not name.startswith("qc_")]
        dates = {day: own.set_index("plot_id") for day, own in rows.groupby("date")}
        dated = {
            f"{name}_{day:%Y-%m-%d}": own[name]
            for name in (*names, FLAGS)
            for day, own in dates.items()
            if name in own and own[name].notna().any()
        }
        parts = [fixed, traits.drop(columns="geometry", errors="ignore"), pd.DataFrame(dated)]
        return pd.concat(parts, axis=1).reindex(fixed.index).reset_index()

    def figure(self) -> Figure:
        """The growth curves, one panel for each column that has season traits.

        Returns
        -------
        matplotlib.figure.Figure
            Save it with `savefig`. A season of fewer than three flights raises InputError.
        """
        from uavlai.outputs.figures.season import curves_figure

        if "curves" not in self.layers:
            raise InputError("There are no growth curves to draw. They need three flights.")
        return curves_figure(self.table, self.layers["curves"], self.columns)

    def _described(self, name: str) -> dict[str, str]:
        column = self.columns.get(name)
        return {"long_name": column.label, "units": column.unit} if column else {}

    def __repr__(self) -> str:
        return super().__repr__() + (f"; {len(self.failures)} failed" if self.failures else "")
