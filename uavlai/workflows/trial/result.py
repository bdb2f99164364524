"""The result of a trial's analysis."""

from __future__ import annotations

from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from uavlai.columns import FLAGS
from uavlai.errors import InputError
from uavlai.files import PathLike
from uavlai.outputs.tables import json_values, write_table, write_workbook
from uavlai.readers.tables.dates import parse_date
from uavlai.readers.tables.names import find_column, listed
from uavlai.results.run import input_paths
from uavlai.results.trial import GENOTYPES, MEANS, SUMMARY, TESTS, leading_traits
from uavlai.results.words import counted
from uavlai.workflows.features import Features, check_result_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Trial(Features):
    """Genotype values, heritabilities and treatment effects, as `trial` returns and `load` opens them.

    Parameters
    ----------
    table : DataFrame or GeoDataFrame
        A row per plot and date, with each trait and its `_trend`, `_corrected`, `_residual` and `_outlier`.
    layers : dict of DataFrame
        The tables behind `traits`, `genotypes`, `means` and `tests`.
    columns : dict of Column
        The label and unit of each column of `table`.
    run : dict
        How it was made. `run["trial"]` names the design's columns, the positions and the whole plots.
    folder : Path, optional
        Where its file was read from.

    Examples
    --------
    >>> import uavlai
    >>> result = uavlai.trial("sample_data/plots.geojson", truth="sample_data/lai.csv", traits="lai",
    ...                       genotype="cultivar", treatment="nitrogen", replicate="block")
    >>> list(result.tests["term"])
    ['cultivar', 'nitrogen', 'cultivar:nitrogen']
    >>> result.save("trial.xlsx").name
    'trial.xlsx'
    """

    @property
    def traits(self) -> pd.DataFrame:
        """A row per trait and date: heritability, variances, flags, and why it was not analysed, if so."""
        return self.layers[SUMMARY]

    @property
    def genotypes(self) -> pd.DataFrame:
        """A row per trait, date and genotype: BLUE, BLUP, their errors, and the rank from the highest."""
        return self._layer(GENOTYPES)

    @property
    def means(self) -> pd.DataFrame:
        """The adjusted means of each treatment and combination, with 90 % intervals."""
        return self._layer(MEANS)

    @property
    def tests(self) -> pd.DataFrame:
        """The F test of each treatment and interaction."""
        return self._layer(TESTS)

    def _layer(self, name: str) -> pd.DataFrame:
        return self.layers.get(name, pd.DataFrame(columns=["trait", "date"]))

    @property
    def summary(self) -> dict[str, Any]:
        """What `--json` writes: the `design`, the `notes`, and `traits` with an entry per trait and date."""
        entries = {}
        for entry in _records(self.traits):
            variances = {name[4:]: entry.pop(name) for name in list(entry) if name.startswith("var_")}
            entry["variances"] = {name: value for name, value in variances.items() if value is not None}
            entries[entry["trait"], entry["date"]] = entry
        for name in (TESTS, MEANS):
            for row in _records(self._layer(name)):
                entries[row.pop("trait"), row.pop("date")].setdefault(name, []).append(row)
        return {"design": self.run["trial"], "traits": list(entries.values()), "notes": self.run["notes"]}

    def flat(self) -> pd.DataFrame:
        """The genotypes' values or, without genotypes, the treatments' means."""
        return self.genotypes if GENOTYPES in self.layers else self.means

    def flag_counts(self) -> dict[str, int]:
        """How many traits and dates carry each flag, commonest first."""
        return Features(self.traits).flag_counts()

    def save(self, path: PathLike, overwrite: bool = False) -> Path:
        """Write a GeoPackage or an Excel workbook with every table, or `flat()` as CSV or Parquet.

        Beside a flat `trial.csv`, the treatments go to `trial-means.csv` and `trial-tests.csv`.

        Parameters
        ----------
        path : path
            A name that ends in `.gpkg`, `.xlsx`, `.csv` or `.parquet`.
        overwrite : bool
            Whether an earlier file may be replaced.

        Returns
        -------
        Path
            The file that was written.
        """
        if Path(path).suffix.lower() == ".gpkg":
            return super().save(path, overwrite)
        files = self.side_files(path)
        target, *_ = [check_result_output(file, overwrite, input_paths(self.run)) for file in (path, *files)]
        if target.suffix.lower() == ".xlsx":
            sheets = {name: self.layers[name] for name in (GENOTYPES, MEANS, TESTS) if name in self.layers}
            plots = pd.DataFrame(self.table.drop(columns="geometry", errors="ignore"))
            write_workbook(sheets | {"traits": self.traits, "plots": plots}, target)
            return target
        for file, table in {target: self.flat(), **files}.items():
            write_table(table, file)
        return target

    def side_files(self, path: PathLike) -> dict[Path, pd.DataFrame]:
        """The further files that `save` writes for this path, and their tables.

        Parameters
        ----------
        path : path
            As for `save`.

        Returns
        -------
        dict of DataFrame
            The tables by their paths. It is empty for a GeoPackage or a workbook.
        """
        target = Path(path)
        if target.suffix.lower() in (".gpkg", ".xlsx"):
            return {}
        names = [name for name in (MEANS, TESTS) if name in self.layers]
        tables = {name: self.layers[name] for name in names if self.layers[name] is not self.flat()}
        return {target.with_stem(f"{target.stem}-{name}"): table for name, table in tables.items()}

    def figure(self, kind: str = "heritability", trait: str | None = None, date: Any = None) -> Figure:
        """Draw `heritability`, or a trait's `trend` map, `ranking`, growth `curves` or treatment `means`.

        By default the trait is a prediction, cover or height, on the date when it is most heritable.

        Parameters
        ----------
        kind : {"heritability", "trend", "ranking", "curves", "means"}
            Which figure.
        trait : str, optional
            The trait's column.
        date : str or date, optional
            The day of the flight.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, not yet saved or shown.
        """
        from uavlai.outputs.figures import trial as draw

        traits = leading_traits(self)
        if trait is not None:
            traits = traits[traits["trait"] == find_column(traits["trait"].unique(), trait, "The trial")]
        if date is not None:
            traits = traits[traits["date"] == parse_date(date)]
        if traits.empty:
            raise InputError(f"The trial has no result for {trait or 'any trait'} on {date}.")
        best = traits.iloc[0]
        if kind not in (kinds := self.figure_kinds(best["trait"])):
            raise InputError(
                f"There is no figure '{kind}' of {best['trait']}. Choose one of {listed(kinds)}."
            )
        return draw.FIGURES[kind](draw.Subject(self, best["trait"], best["date"]))

    def figure_kinds(self, trait: str) -> list[str]:
        """The figures that `figure` can draw of a trait.

        Parameters
        ----------
        trait : str
            The trait's column.

        Returns
        -------
        list of str
            The values that `kind` may take.
        """
        own = self.traits[(self.traits["trait"] == trait) & self.traits["plots"].notna()]
        possible = {
            "heritability": GENOTYPES in self.layers,
            "trend": bool(self.run["trial"]["positions"]),
            "ranking": own["heritability"].notna().any(),
            "curves": own["date"].nunique() > 1,
            "means": MEANS in self.layers,
        }
        return [kind for kind, drawn in possible.items() if drawn]

    def __repr__(self) -> str:
        traits = self.traits
        counts = {
            "plot": int(traits["plots"].max()),
            "genotype": self.genotypes["genotype"].nunique() if len(self.genotypes) else 0,
            "trait": traits["trait"].nunique(),
            "date": traits["date"].nunique(),
        }
        return ", ".join(counted(count, name) for name, count in counts.items() if count)

    def _repr_html_(self) -> str:
        shown = leading_traits(self)[["trait", "date", "plots", "heritability", FLAGS]]
        return (
            f"<p><b>{escape(repr(self))}</b><br>{'<br>'.join(map(escape, self.run['notes']))}</p>"
            f"{shown.to_html(max_rows=20, index=False, float_format='{:.2f}'.format)}"
        )


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    if table.empty:
        return []
    return json_values(table.assign(date=table["date"].dt.strftime("%Y-%m-%d")).to_dict("records"))
