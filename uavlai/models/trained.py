"""A trained model: everything that the model file holds."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import TWINS
from uavlai.models.data.layout import Layout
from uavlai.models.data.season_table import Schedule
from uavlai.models.data.season_time import FIRST_FLOWN
from uavlai.models.estimators.functions import Blend, IndexForest, Pipeline
from uavlai.models.estimators.transforms import transformed
from uavlai.models.parallel import run_all
from uavlai.models.validation.domain import Domain
from uavlai.models.validation.flight_lines import FlightLine
from uavlai.models.validation.intervals import LEVEL, Interval, Step
from uavlai.models.validation.odd_flights import OddFlights
from uavlai.models.validation.recognition import Signatures
from uavlai.models.validation.scores import scores_by
from uavlai.models.validation.unread_groups import Factor
from uavlai.results.words import counted

_CHUNK_ROWS = 500
_MOST_DATES_NAMED = 6


class Assessment(NamedTuple):
    """What a model makes of each row's features alone."""

    predicted: np.ndarray  # without any flight's correction, and NaN where `empty`
    novelty: np.ndarray  # as in `Domain`
    empty: np.ndarray  # it has no predictor
    marks: np.ndarray  # its signature
    found: np.ndarray  # the training row that it is, or -1
    leaning: np.ndarray  # the model's `odd_flights` move its prediction


@dataclass(frozen=True)
class Trained:
    """`settings` are the extraction settings by sensor prefix; `least` and `most` the trait's limits.

    `plots`, `dates` and `sites` name the training rows. `probe` holds a few of them and `probe_answers`
    their predictions, which are made again and compared on loading. Format 1 had no `signatures`. A row on
    one of the `flight_lines` has the `flight_interval`, and the `flight_blend` replaces as much of its
    prediction as that blend's weights sum to. `times` are the values of columns such as `year`, and
    `row_times` each row's. `steps` are the tests of what the folds did not hold out, and `factors` the
    columns that divide the training plots. The rest is as in `Dataset`.
    """

    name: str
    target: str
    unit: str
    predictors: list[str]
    settings: dict[str, dict[str, Any]]
    pipeline: Pipeline
    domain: Domain
    interval: Interval
    least: float
    most: float
    validation: str
    group: str | None
    scores: dict[str, int | float | None]
    held_out: pd.DataFrame
    plots: list[str | None]
    dates: list[str | None]
    importance: list[dict[str, Any]]
    truth: dict[str, Any] | None
    notes: list[str]
    version: str
    probe: np.ndarray
    probe_answers: np.ndarray
    conditions: dict[str, dict[str, Any]]
    plot_size_m: list[float] | None
    schedule: Schedule | None
    signatures: Signatures | None
    flight_files: list[str] | None
    sites: list[str] | None
    flight_lines: list[FlightLine] = field(default_factory=list)
    flight_interval: Interval | None = None
    flight_blend: Blend | None = None
    single_group: bool | None = False
    times: dict[str, list[str]] | None = None
    places: list[list[float]] | None = None
    steps: list[Step] = field(default_factory=list)
    odd_flights: OddFlights | None = None
    row_times: dict[str, list[str | None]] | None = None
    factors: list[Factor] = field(default_factory=list)

    @property
    def limits(self) -> tuple[float, float]:
        return self.least, self.most

    @property
    def flown(self) -> set[str]:
        """The training dates. Of whole seasons: those that most plots had, and each other sowing's first."""
        first = (self.row_times or {}).get(FIRST_FLOWN, [])
        return set(filter(None, [*self.schedule.dates, *first] if self.schedule else self.dates))

    @property
    def keys(self) -> pd.DataFrame:
        """Each training row's plot, date and site."""
        return pd.DataFrame({"plot": self.plots, "date": self.dates, "site": self.sites})

    @cached_property
    def readings(self) -> pd.DataFrame:
        """The `held_out` rows with their `keys` and times."""
        return self.held_out.join(pd.DataFrame((self.row_times or {}) | dict(self.keys)), on="row")

    def tested_for(self, on_new_date: Any, on_new_site: Any) -> Any:
        """Whether the folds took the step to such a row, so that they tell its interval."""
        if self.single_group or not self.interval.is_for_transfer:
            return np.False_
        sites = np.array(self.sites or [""] * len(self.plots))[self.held_out["row"]]
        sites_held_out = self.held_out["fold"].groupby(sites).nunique().max() == 1
        for_date = self.interval.new_date == 1 or (sites_held_out & np.logical_not(on_new_date))
        return for_date & (sites_held_out | np.logical_not(on_new_site))

    @property
    def beyond_folds(self) -> list[str]:
        """The steps that the folds did not take."""
        times = [] if self.tested_for(True, False) else ["date", "year"]
        return times + ([] if self.tested_for(False, True) else ["site"])

    def __str__(self) -> str:
        predictors = counted(len(self.predictors), "predictor")
        return f"{self.name} model of {self.target}, from {len(self.plots):,} rows of {predictors}"

    def summary(self) -> dict[str, Any]:
        """What `train --json` writes."""
        members = getattr(self.pipeline.regression, "members", [])
        forests = [m.function for m in members if isinstance(m.function, IndexForest)]
        plain = "target unit validation group notes truth settings conditions plot_size_m version predictors"
        return {
            "kind": "train",
            "model": self.name,
            **self.scores,
            **{name: getattr(self, name) for name in plain.split()},
            "interval_level": LEVEL,
            "n_rows": len(self.plots),
            "members": [{"name": m.name, "weight": m.weight, "settings": m.tuned} for m in members],
            "wavelengths_nm": Layout.of(self.predictors).wavelengths,
            "importance": self.importance,
            "forest_importance": [entry for forest in forests for entry in forest.ranking()],
            "calibrated_flights": [asdict(line) for line in self.flight_lines],
            "steps": [{k: v for k, v in vars(step).items() if k != "interval"} for step in self.steps],
            "season": self.schedule and asdict(self.schedule),
            "applies_to": applies_to(self),
            **held_out_summary(self.held_out, self.plots, self.dates, self.sites),
        }

    def assess(self, X: np.ndarray, named: np.ndarray | None, dates: np.ndarray) -> Assessment:
        """`X` has the columns `predictors`, with NaN for gaps. `named` is as in `Signatures.find`."""
        parts = run_all(self._assess, batches(X))
        predicted, novelty, marks, leaning = map(np.concatenate, zip(*parts, strict=True))
        empty, found = np.isnan(X).all(axis=1), np.full(len(X), -1)
        if self.signatures:
            found = self.signatures.find(X, marks, named, self.probe, self.dates)
            found = self.signatures.on_own_date(found, dates, self.dates) if named is None else found
        return Assessment(np.where(empty, np.nan, predicted), novelty, empty, marks, found, leaning)

    def is_usual(self, X: np.ndarray, novelty: np.ndarray, flights: list[np.ndarray]) -> np.ndarray:
        """The rows that lack no sensor, and do not stand out from their flight."""
        complete = ~np.concatenate([self.domain.lacks(rows) for rows in batches(X)])
        return complete & self.domain.is_usual_on_flight(novelty, flights)

    def _assess(self, X: np.ndarray) -> tuple[np.ndarray, ...]:
        """For a batch of rows: the plain predictions, novelty, signatures, and which lean on odd flights."""
        filled, odd = self.pipeline.filler.fill(X), self.odd_flights
        marks = filled @ self.signatures.projection if self.signatures else np.zeros(len(X))
        doubtful = odd.lean_on(transformed(self.domain.transforms, filled)) if odd else np.zeros(len(X), bool)
        return self.pipeline.predict(filled), self.domain.novelty(X, filled), marks, doubtful


def batches(X: np.ndarray) -> list[np.ndarray]:
    """The rows a few hundred at a time, so that what is made of them takes little memory."""
    return np.array_split(X, max(1, len(X) // _CHUNK_ROWS))


def held_out_summary(
    held_out: pd.DataFrame, plots: list[str | None], dates: list[str | None], sites: Any
) -> dict[str, Any]:
    """What divides the flights, the scores by date and site, and the named held-out rows."""
    keys = pd.DataFrame({"plot_id": plots, "date": dates}).iloc[held_out["row"]].reset_index(drop=True)
    rows = keys.join(held_out.drop(columns="novelty")).assign(outside_training=held_out["novelty"] > 1)
    named = rows.assign(site="" if sites is None else np.asarray(sites)[rows["row"]])
    named["flight"] = named.groupby(["date", "site"], dropna=False).ngroup()
    several = {"dates": len(set(dates)) > 1, "sites": sites is not None and len(set(sites)) > 1}
    within = " and ".join(compress(several, several.values())) or "dates"
    return {
        "within": within,
        "by_date": scores_by(named, "date"),
        "by_site": scores_by(named, "site") if several["sites"] else [],
        "held_out": rows.drop(columns="row").to_dict("list"),
    }


def applies_to(model: Trained) -> str:
    """The hold-out, dates, range and conditions for which the scores hold, in a sentence."""
    dates = model.schedule.dates if model.schedule else sorted(set(filter(None, model.dates)))
    flights = ", ".join(dates) if len(dates) <= _MOST_DATES_NAMED else f"{dates[0]} to {dates[-1]}"
    observed, held_out = model.held_out["observed"], "plot" if model.group in (None, TWINS) else model.group
    made = [
        f"{prefix} {' and '.join(words)}"
        for prefix, own in model.conditions.items()
        if (words := [condition_text(name, value) for name, value in own.items() if name != "method"])
    ]
    return (
        f"These scores apply to a new {held_out}, were found on "
        + (f"the flights of {flights}" if dates else "undated rows")
        + f", and cover {model.target} from {observed.min():.3g} to {observed.max():.3g}"
        + (f" ({'; '.join(made)})." if made else ".")
    )


def condition_text(name: str, values: list[Any]) -> str:
    """The values that one of a sensor's conditions took, in words."""
    if name == "dtm":
        return " or ".join("with" if value else "without" for value in values) + " a terrain model (--dtm)"
    if name == "pixel_m":
        return f"at {' to '.join(f'{100 * float(value):.2g}' for value in values)} cm pixels"
    named = " or ".join(map(str, values))
    if name == "bands":
        return "from narrow bands" if named == "narrow" else f"from bands at {named} nm"
    return f"by version {named} of its method" if name == "method" else f"by the {name} {named}"
