"""The rows that a model learns from."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from uavlai.errors import InputError
from uavlai.models.data.folds import FEW_GROUPS, FEWEST_TO_FIT, Fold, make_folds
from uavlai.models.data.layout import PREFIXES, Layout
from uavlai.models.data.limits import UNBOUNDED
from uavlai.models.data.procedure import Procedure
from uavlai.models.data.season_table import Schedule
from uavlai.readers.tables.ids import as_ids
from uavlai.readers.tables.names import loose
from uavlai.readers.tables.truth import PLACES, TIMES

log = logging.getLogger(__name__)

# The name of the grouping that keeps identical rows together.
TWINS = "identical features"
# More than a genotype usually has replicates.
_PLOTS_PER_ENVIRONMENT = 5
# A flight that is further than this from every other is of another season: most crops ripen in that time.
SEASON_GAP_DAYS = 120
YEARS = ("year", "season")
# How a column of genotypes is named, the surest first. Each may end in name, id, no and the like.
_GENOTYPES = (
    "genotype|geno|gen|germplasm|gid",
    "entry",
    "variety|cultivar|line|accession|hybrid|clone",
    "pedigree|name",
)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Predictors `X` (NaN where missing), the measured trait `y` and the table's other columns, `rows`.

    Bands are named by wavelength, in rising order, and hold fractions. `groups` numbers the units that folds
    must not split, taken from the column `group`. `single_group` says that the column asked for has one
    value, so that transfer to another cannot be tested. `settings` are the extraction settings by sensor
    prefix, `unit` and `limits` are the trait's, `truth` the account of the join and `inputs` the files read.
    `conditions` say how each sensor's features were made, and `flight_files` are marks of the files that they
    came from. `places` are longitudes and latitudes of the plots. With a `schedule`, a row is a plot's
    whole season. `unread` are the `rows` that had no reading.
    """

    X: pd.DataFrame
    y: np.ndarray
    target: str
    rows: pd.DataFrame
    groups: np.ndarray | None = None
    group: str | None = None
    single_group: bool = False
    prefixes: tuple[str, ...] = PREFIXES
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    unit: str = ""
    truth: dict[str, Any] | None = None
    inputs: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    limits: tuple[float, float] = (-UNBOUNDED, UNBOUNDED)
    procedure: Procedure = field(default_factory=Procedure)
    conditions: dict[str, dict[str, Any]] = field(default_factory=dict)
    plot_size_m: list[float] | None = None
    schedule: Schedule | None = None
    flight_files: list[str] | None = None
    places: list[list[float]] | None = None
    unread: pd.DataFrame = field(default_factory=pd.DataFrame)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.X.columns, self.prefixes)

    @property
    def spectra(self) -> np.ndarray:
        """The band means, by row and wavelength."""
        return self.X.iloc[:, self.layout.bands].to_numpy(float)

    def note(self, note: str) -> None:
        self.notes.append(note)
        log.info(note)

    def warn(self, note: str) -> None:
        self.notes.append(note)
        log.warning(note)

    @property
    def plots(self) -> np.ndarray | None:
        """A number for each row's plot, if any plot has several rows."""
        codes = group_codes(self.rows["plot_id"]) if "plot_id" in self.rows else None
        return codes if codes is not None and 0 < codes.max() < len(codes) - 1 else None

    @cached_property
    def sites(self) -> np.ndarray:
        return site_labels(self.rows)

    @cached_property
    def flights(self) -> np.ndarray:
        """A number for each row's site and date. Without dates, a column such as `stage` tells the time."""
        times = ["date"] if "date" in self.rows else [name for name in self.rows if loose(name) in TIMES]
        return self.rows.groupby([self.sites, *times], dropna=False).ngroup().to_numpy()

    @property
    def holds_out_environments(self) -> bool:
        """Whether the groups are dates, sites or blocks, and not plots or genotypes."""
        plots = np.arange(len(self.y)) if self.plots is None else self.plots
        if self.groups is None or np.array_equal(group_codes(pd.Series(self.groups)), plots):
            return False
        if self.group in genotype_columns(self.rows) and self._crosses_flights():
            return False
        counts = pd.Series(plots).groupby(self.groups).nunique()
        splits_plots = counts.sum() > len(set(plots))
        return bool(splits_plots or len(counts) <= FEW_GROUPS or counts.mean() >= _PLOTS_PER_ENVIRONMENT)

    def _crosses_flights(self) -> bool:
        """Whether a typical flight has many groups, so that none is held out with them."""
        return bool(pd.Series(self.groups).groupby(self.flights).nunique().median() >= FEW_GROUPS)

    def labels(self, column: str) -> list[str | None]:
        """A column of `rows` as text, None where it is missing. Days lose their time of midnight."""
        values = self.rows.reindex(columns=[column])[column]
        return [None if pd.isna(value) else str(value).removesuffix(" 00:00:00") for value in values]

    def only(self, names: Iterable[str]) -> "Dataset":
        """The same rows with fewer predictors, in the order given."""
        return replace(self, X=self.X[list(names)])

    def take(self, rows: np.ndarray) -> "Dataset":
        """Some rows, by position or mask."""
        X, others = (frame.iloc[rows].reset_index(drop=True) for frame in (self.X, self.rows))
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, X=X, y=self.y[rows], rows=others, groups=groups)

    def grouped_by(self, column: str | None) -> "Dataset":
        """The same data, with folds by this column of `rows`, or by row."""
        return replace(self, group=column, groups=group_codes(self.rows[column]) if column else None)

    def folds(self) -> list[Fold]:
        """Folds that keep groups whole. Only random ones are repeated."""
        repeats = self.procedure.repeats if self.groups is None else 1
        folds = make_folds(len(self.y), self.groups, repeats=repeats, seed=self.procedure.seed)
        if (fewest := min(len(train) for train, _ in folds)) < FEWEST_TO_FIT:
            raise InputError(
                f"One '{self.group}' holds all but {fewest} of the rows, too few to learn from while it is "
                "held out. Measure more, or give --group another column."
            )
        return folds

    def describe_folds(self) -> str:
        """The kind of hold-out, in words."""
        count, repeats = len(self.folds()), self.procedure.repeats
        if self.groups is None:
            return f"{repeats} x " * (repeats > 1) + f"{count // repeats} random folds"
        if count == len(np.unique(self.groups)):
            return f"each {self.group} held out in turn ({count} folds)"
        return f"{count} folds grouped by {self.group}"


def site_labels(table: pd.DataFrame) -> np.ndarray:
    """Each row's site, from columns such as `site`, `field` and `trial`. Empty text without any."""
    labels = pd.Series("", table.index, object)
    for name in sorted((name for name in table if loose(name) in PLACES), key=loose):
        labels += " " + as_ids(table[name]).fillna("")
    return labels.str.strip().str.casefold().to_numpy(object)


def genotype_columns(table: pd.DataFrame) -> list[str]:
    """The columns that name replicated genotypes, the surest first. A few cultivars are a treatment."""
    patterns = (f"({stems})(name|id|dbid|no|number|code)?" for stems in _GENOTYPES)
    named = (name for pattern in patterns for name in table if re.fullmatch(pattern, loose(name)))
    return [name for name in named if FEW_GROUPS <= table[name].nunique() < table[name].count()]


def time_labels(table: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns that stand for a date, such as `year` and `stage`, as text."""
    return {loose(name): as_ids(table[name]) for name in table if loose(name) in TIMES}


def day_numbers(dates: Iterable[str | None]) -> pd.Series:
    """Days since 1970, and NaN for labels that are no dates."""
    days = pd.to_datetime(pd.Series(list(dates), dtype=object), format="%Y-%m-%d", errors="coerce")
    return (days - pd.Timestamp(0)).dt.days


def group_codes(values: pd.Series) -> np.ndarray:
    """A number for each distinct value. Rows without one share a number, as they might belong together."""
    return pd.factorize(values, use_na_sentinel=False)[0]
