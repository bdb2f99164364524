"""A result in memory."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from uavlai.columns import KEYS, STD_PREFIX, Column
from uavlai.errors import InputError
from uavlai.results.run import Run

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1
FEATURES, RUN, DICTIONARY = "features", "run", "columns"


@dataclass(repr=False, eq=False)
class Result:
    """The content of one of our GeoPackages.

    `table` is the `features` layer: `plot_id` (text), `date` (datetime64, NaT if unknown), attributes,
    features and geometry. `layers` holds the other tables, such as `band_mean`, keyed like `table`.
    `columns` is the column dictionary. `run` is the record of the run, a dict with the keys of `Run`.
    `folder` is where its file was read from, if it was.
    """

    table: pd.DataFrame
    layers: dict[str, pd.DataFrame] = field(default_factory=dict)
    columns: dict[str, Column] = field(default_factory=dict)
    run: Run = field(default_factory=Run)
    folder: Path | None = None

    def column(self, name: str) -> Column:
        """A column's entry in the dictionary, or else its bare name.

        Parameters
        ----------
        name : str
            The column's name in `table`.

        Returns
        -------
        Column
            Its label, unit and description.
        """
        return self.columns.get(name, Column(name))

    @property
    def spectra(self) -> xr.Dataset:
        """`band_mean` and `band_std` by `plot_id` and `wavelength` (nm), one entry per row of `table`."""
        import xarray as xr

        bands = {name: self._bands(name) for name in ("band_mean", "band_std") if name in self.layers}
        wavelengths = [float(name) for name in bands["band_mean"].columns] if bands else []
        return xr.Dataset(
            {name: (("plot_id", "wavelength"), values.to_numpy(float)) for name, values in bands.items()},
            coords={
                "plot_id": self.table["plot_id"].to_numpy(object),
                "date": ("plot_id", self.table["date"].to_numpy()),
                "wavelength": ("wavelength", wavelengths, {"units": "nm"}),
            },
        )

    def flat(self) -> pd.DataFrame:
        """One plain table: no geometry, band means named `550.2` and deviations named `std_550.2`."""
        parts = [pd.DataFrame(self.table.drop(columns="geometry", errors="ignore"))]
        for name, prefix in (("band_mean", ""), ("band_std", STD_PREFIX)):
            if name in self.layers:
                parts.append(self._bands(name).add_prefix(prefix))
        return pd.concat(parts, axis=1)

    def _bands(self, name: str) -> pd.DataFrame:
        # Joined by key, since users filter and sort `table` in notebooks and in QGIS.
        joined = pd.DataFrame(self.table[KEYS]).merge(self.layers[name], on=KEYS, how="left")
        if len(joined) != len(self.table):
            raise InputError(f"Layer {name} repeats a plot and date. Remove the repeats or extract again.")
        return joined.drop(columns=KEYS).astype(float).set_axis(self.table.index)


def days_of(table: pd.DataFrame) -> pd.Series:
    """Each row's date as text, which is empty without one."""
    return table["date"].dt.strftime("%Y-%m-%d").fillna("")
