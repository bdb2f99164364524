"""The result that users hold: a table of plots with its spectra, which can be saved and loaded."""

from collections.abc import Iterable
from html import escape
from pathlib import Path

import pandas as pd

from uavlai.columns import FLAGS, split_flags
from uavlai.files import PathLike, check_output
from uavlai.outputs.geopackage.write import check_not_open, write_geopackage
from uavlai.outputs.tables import TABLE_SUFFIXES, write_table
from uavlai.results.result import Result
from uavlai.results.run import input_paths
from uavlai.results.words import counted
from uavlai.workflows.made_with import MADE_WITH, made_with

RESULT_SUFFIXES = (".gpkg", *TABLE_SUFFIXES)


class Features(Result):
    """The result of `extract`: a row of features for each plot and date.

    Parameters
    ----------
    table : GeoDataFrame
        `plot_id` (text), `date`, the plots' own attributes, the features, `qc_flags` and the polygons.
    layers : dict of DataFrame
        The other tables, such as `band_mean`, with the same keys.
    columns : dict of Column
        Each column's label, unit and meaning.
    run : dict
        How it was made: `settings`, `inputs`, what the `sensors` decided, `flags`, `notes` and `versions`.
    folder : Path, optional
        Where its file was read from. Inputs that have moved are looked for from there.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", cube="sample_data/hsi.tif")
    >>> features.columns["hsi_cover"].unit, features.spectra["band_mean"].dims
    ('fraction', ('plot_id', 'wavelength'))
    >>> features.save("flight.gpkg").name
    'flight.gpkg'
    """

    def save(self, path: PathLike, overwrite: bool = False) -> Path:
        """Write a GeoPackage, or the flat table as CSV, Parquet or Excel. An input is never overwritten.

        Parameters
        ----------
        path : path
            A name that ends in `.gpkg`, `.csv`, `.parquet` or `.xlsx`.
        overwrite : bool
            Whether an earlier file may be replaced.

        Returns
        -------
        Path
            The file that was written.
        """
        inputs = [*input_paths(self.run), *self.run.get("settings", {}).values()]
        target = check_result_output(path, overwrite, inputs)
        if target.suffix.lower() == ".gpkg":
            write_geopackage(self, target)
        else:
            write_table(self.flat(), target)
        return target

    def flat(self) -> pd.DataFrame:
        """One plain table: no geometry, band means named `550.2` and deviations named `std_550.2`.

        Its column `qc_made_with` records how each row was measured, so that a model can check that.

        Returns
        -------
        DataFrame
            A row for each of the result's rows.

        Examples
        --------
        >>> import uavlai
        >>> features = uavlai.extract("sample_data/plots.geojson", rgb="sample_data/rgb.tif")
        >>> "geometry" in features.flat()
        False
        """
        table = super().flat()
        if self.run.get("sensors") and "settings" in self.run and MADE_WITH not in table:
            before_bands = len(self.table.columns.drop("geometry", errors="ignore"))
            table.insert(before_bands, MADE_WITH, made_with(self, table))
        return table

    def flag_counts(self) -> dict[str, int]:
        """How many rows carry each quality flag, commonest first."""
        if FLAGS not in self.table:
            return {}
        return self.table[FLAGS].map(split_flags).explode().value_counts().to_dict()

    def __repr__(self) -> str:
        dates = self.table["date"].nunique() if "date" in self.table else 0
        plots = self.table["plot_id"].nunique() if "plot_id" in self.table else len(self.table)
        parts = [counted(plots, "plot")]
        if dates > 1:
            parts.append(f"{dates} dates")
        parts.append(f"{len(self.table.columns.drop('geometry', errors='ignore'))} columns")
        if "band_mean" in self.layers:
            parts.append(f"{self.layers['band_mean'].shape[1] - 2} bands")
        return ", ".join(parts)

    def _repr_html_(self) -> str:
        flags = ", ".join(f"{flag} ({count})" for flag, count in self.flag_counts().items())
        lines = [f"Flags: {flags or 'none'}", *self.run.get("notes", [])]
        table = self.table.drop(columns="geometry", errors="ignore")
        return (
            f"<p><b>{escape(repr(self))}</b><br>{'<br>'.join(map(escape, lines))}</p>"
            f"{table.to_html(max_rows=8, max_cols=20, index=False, float_format='{:.3f}'.format)}"
        )


def check_result_output(path: PathLike, overwrite: bool, inputs: Iterable[object]) -> Path:
    """Refuse a result's path before any work is done."""
    target = check_output(path, overwrite=overwrite, inputs=inputs, suffixes=RESULT_SUFFIXES)
    if target.suffix.lower() == ".gpkg":
        check_not_open(target)
    return target
