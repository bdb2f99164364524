"""A trained model: everything that the model file holds."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import TWINS
from uavlai.models.data.layout import Layout
from uavlai.models.data.season_table import Schedule
from uavlai.models.data.season_time import FIRST_FLOWN, spans_seasons
from uavlai.models.estimators.functions import Blend, IndexForest, Pipeline
from uavlai.models.estimators.transforms import transformed
from uavlai.models.parallel import run_all
from uavlai.models.validation.between_dates import borne_out
from uavlai.models.validation.domain import Domain
from uavlai.models.validation.early_stage import lower_ends
from uavlai.models.validation.flight_lines import FlightLine, flight_widening, on_flight_lines
from uavlai.models.validation.intervals import LEVEL, NORMAL_QUANTILE, Interval, Step, interval_ends
from uavlai.models.validation.late_stage import outgrown
from uavlai.models.validation.odd_flights import OddFlights
from uavlai.models.validation.plot_pattern import breaks_pattern
from uavlai.models.validation.recognition import Signatures
from uavlai.models.validation.same_field import Flights, means_differ
from uavlai.models.validation.scores import LITTLE_SKILL_R2, scores_by_date
from uavlai.results.words import counted

_CHUNK_ROWS = 500
_MOST_DATES_NAMED = 6


class Estimates(NamedTuple):
    """One value per row, and for `values` three: the prediction and the ends of its interval.

    A row without any predictor has NaN, and an infinite `novelty`. An `untested` row is of another date or
    field than the training rows, and an `unproven` one is or may be. It `needs_readings` unless the model was
    tested on such rows, and is `unskilled` if it did badly there. One that is `too_early` may be of a younger
    crop than the model can tell, and one that is `too_late` may have `outgrown` it. `apart` is as in
    `Flights`, and `other_pattern` as in `breaks_pattern`.
    A `doubtful` one depends on the model's `odd_flights`. One that is `flown_again` is a plot of the training
    field on a new date, and one that is `as_expected` a usual row of a flight that is `borne_out`.
    """

    values: np.ndarray
    novelty: np.ndarray
    in_training: np.ndarray
    of_training_field: np.ndarray
    untested: np.ndarray
    unproven: np.ndarray
    needs_readings: np.ndarray
    unskilled: np.ndarray
    too_early: np.ndarray
    too_late: np.ndarray
    apart: np.ndarray
    other_pattern: np.ndarray
    doubtful: np.ndarray
    flown_again: np.ndarray
    as_expected: np.ndarray


@dataclass(frozen=True)
class Trained:
    """`settings` are the extraction settings by sensor prefix; `least` and `most` the trait's limits.

    `plots`, `dates` and `sites` name the training rows. `probe` holds a few of them and `probe_answers`
    their predictions, which are made again and compared on loading. Format 1 had no `signatures`. A row on
    one of the `flight_lines` has the `flight_interval`, and the `flight_blend` replaces as much of its
    prediction as that blend's weights sum to. `times` are the values of columns such as `year`, and
    `row_times` each row's. `steps` are the tests of what the folds did not hold out. The rest is as in
    `Dataset`.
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

    @property
    def limits(self) -> tuple[float, float]:
        return self.least, self.most

    @property
    def flown(self) -> set[str]:
        """The training dates. Of whole seasons: those that most plots had, and each other sowing's first."""
        first = (self.row_times or {}).get(FIRST_FLOWN, [])
        return set(filter(None, [*self.schedule.dates, *first] if self.schedule else self.dates))

    def _tested_for(self, on_new_date: Any, on_new_site: Any) -> Any:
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
        times = [] if self._tested_for(True, False) else ["date", "year"]
        return times + ([] if self._tested_for(False, True) else ["site"])

    def _needed_steps(self, flights: Flights, other_day: np.ndarray, elsewhere: np.ndarray) -> dict[str, Any]:
        """For each step beyond the folds, the rows that would take it if they are of no training flight."""
        # Where sites were tested, a row that names none may well be of a new one.
        unnamed = (flights.site == 0) & any(step.name == "site" for step in self.steps)
        site = ~other_day | elsewhere | (flights.site < 0) | unnamed
        # The test of sites speaks for another season only if the sites were read in several.
        by_site = (flights.site < 0) & (spans_seasons(self.dates, self.times or {}) | ~flights.new_year)
        year = other_day & (flights.new_year | bool(self.schedule)) & ~by_site
        needed = {"date": other_day & ~year & (not self.schedule), "year": year, "site": site}
        return {name: needed[name] for name in self.beyond_folds}

    def _by_steps(self, predicted: np.ndarray, needed: dict[str, np.ndarray]) -> tuple[np.ndarray, ...]:
        """Each row's least half width; whether all its steps were tested; and whether any showed no skill."""
        half, (tested, unskilled) = np.zeros(len(predicted)), np.zeros((2, len(predicted)), bool)
        for step in self.steps:
            own = needed.get(step.name, False)
            half = np.maximum(half, own * step.interval.half_width(predicted))
            tested, unskilled = tested | own, unskilled | (own & (step.skill < LITTLE_SKILL_R2))
        for name in needed.keys() - {step.name for step in self.steps}:
            tested &= ~needed[name]
        return half, tested, unskilled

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

    def estimate(
        self,
        X: np.ndarray,
        named: np.ndarray | None = None,
        on_new_date: Any = False,
        flights: Flights | None = None,
    ) -> Estimates:
        """`X` has the columns `predictors`, with NaN for gaps. `named` is as in `Signatures.find`.

        A training row gets the values that it had while held out.
        """
        parts = run_all(self._assess, batches(X))
        predicted, novelty, marks, doubtful = map(np.concatenate, zip(*parts, strict=True))
        empty = np.isnan(X).all(axis=1)
        predicted[empty] = np.nan
        found = self._recognised(X, marks, named, flights)
        namesakes = np.zeros(len(X), bool) if named is None else named[:, 0] >= 0
        keys = pd.DataFrame({"plot": self.plots, "date": self.dates, "site": self.sites})
        repeats = float(keys.duplicated(keep=False).mean())
        field, in_doubt = np.zeros(len(X)), np.ones(len(X), bool)
        if flights:
            field, in_doubt = flights.of_training_field(found >= 0, namesakes, repeats, any(self.dates))
            in_doubt = in_doubt | self._unlike_their_flight(marks, flights, found >= 0, ~in_doubt & ~empty)
            doubtful |= self._on_odd_flight(found, flights)
        untested = on_new_date | (field < 0)
        on_new_site = flights.site < 0 if flights else False
        beyond = (untested | in_doubt) & ~self._tested_for(on_new_date, on_new_site)
        (apart, other_pattern), needed = np.zeros((2, len(X)), bool), {}
        if flights:
            other_day = on_new_date & np.ones(len(X), bool)
            apart = flights.apart(other_day, repeats, len(set(self.plots)) < len(self.plots))
            other_pattern = self._of_other_pattern(predicted, keys, flights, other_day & ~apart)
            needed = self._needed_steps(flights, other_day, apart | other_pattern)
            # Another season's trial is numbered afresh, so the old names do not divide it.
            apart &= ~flights.new_year
        least_half, tested, unskilled = self._by_steps(predicted, {k: v & beyond for k, v in needed.items()})
        half = self.interval.half_width(predicted, novelty, untested & (unskilled | ~tested))
        if self.flight_interval and flights:
            dates = np.where(field > 0, flights.dates, "")
            change, share = on_flight_lines(self.flight_lines, predicted, dates, flights.sites)
            if (blend := self.flight_blend) and len(corrected := np.flatnonzero(share)):
                fill = self.pipeline.filler.fill
                changes = run_all(
                    lambda own: blend.instead_of(predicted[own], fill(X[own])), batches(corrected)
                )
                change[corrected] += share[corrected] * np.concatenate(changes)
            predicted = np.clip(predicted + change, *self.limits)
            half += share * (self.flight_interval.half_width(predicted, novelty) - half)
        if flights and not self.interval.is_for_transfer:
            rows = self.held_out.join(keys, on="row")
            widening = flight_widening(
                rows, self.flight_interval or self.interval, flights.dates, flights.sites
            )
            half *= np.where(untested, 1, widening)
        values = np.vstack([predicted, interval_ends(predicted, np.maximum(half, least_half), self.limits)])
        # An untested season is already flagged and widened for all that may differ in it.
        days = flights.days_early * ~(flights.new_year & beyond & ~tested) if flights else np.zeros(len(X))
        low, too_early = lower_ends(predicted, values[1], days, self.held_out["observed"].to_numpy())
        if self.times is None:
            # A file before format 5 keeps the intervals that it always gave, and such rows are flagged.
            too_early, low = np.maximum(low, self.least) < values[1], values[1]
        values[1] = np.maximum(low, self.least)
        novelty = np.where(empty | np.isnan(novelty), np.inf, novelty)
        known = (novelty <= 1) & namesakes
        if self.signatures:
            held_out = self.held_out.groupby("row")[["predicted", "low", "high"]].mean()
            known = np.isin(found, held_out.index.intersection(self.signatures.fitted)) & ~empty
            values[:, known] = held_out.loc[found[known]].to_numpy().T
        unproven = (untested | in_doubt) & ~known
        doubts = unproven, beyond & ~tested & ~known, unskilled & ~known, too_early & ~known
        too_late, again, expected = np.zeros((3, len(X)), bool)
        if flights:
            read = self.held_out.join(pd.DataFrame((self.row_times or {}) | dict(keys)), on="row")
            times = pd.DataFrame(flights.times | {"date": flights.dates})
            too_late = outgrown(self.target, read, times, flights.sites, values) & ~known
            again = other_day & ~(apart | other_pattern | flights.new_year) & (flights.site >= 0)
            expected = self._as_expected(X, values, novelty, keys, flights, again & ~(doubts[1] | unskilled))
            again &= flights.place is not None
        shown = too_late, apart, other_pattern, doubtful, again, expected
        return Estimates(values, novelty, known, field > 0, untested, *doubts, *shown)

    def _as_expected(
        self,
        X: np.ndarray,
        values: np.ndarray,
        novelty: np.ndarray,
        keys: pd.DataFrame,
        flights: Flights,
        asked: np.ndarray,
    ) -> np.ndarray:
        """Of the rows `asked`, those whose novelty is only their day's."""
        dates = np.where(asked, flights.dates, np.array(None))
        error = (values[2] - values[0]) / NORMAL_QUANTILE
        new = pd.DataFrame({"date": dates, "site": flights.sites, "predicted": values[0], "error": error})
        usual = self.is_usual(X, novelty, [flights.dates, flights.sites])
        return usual & borne_out(self.held_out.join(keys, on="row"), new)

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

    def _on_odd_flight(self, found: np.ndarray, flights: Flights) -> np.ndarray:
        """The rows that are `found` among the doubtful training rows, or have the date and site of one."""
        rows = self.odd_flights.rows if self.odd_flights else np.zeros(0, int)
        on_flight = np.isin(found, rows)
        for date, site in {(self.dates[row], self.sites[row] if self.sites else "") for row in rows}:
            same_date = (flights.dates == date) if date else np.full(len(found), bool(site))
            on_flight |= same_date & ((flights.sites == site) | (flights.site == 0))
        return on_flight

    def _unlike_their_flight(
        self, marks: np.ndarray, flights: Flights, recognised: np.ndarray, asked: np.ndarray
    ) -> np.ndarray:
        """Those `asked` that only their names place on a training flight, and whose features deny it."""
        asked = asked & (flights.site == 0) & (flights.files <= 0) & np.isnan(flights.metres)
        # Without dates, a column such as `stage` may divide the rows, and the model does not keep it by row.
        asked &= pd.notna(flights.dates) | (not self.times)
        unlike, dates = np.zeros(len(asked), bool), pd.Series(flights.dates).fillna("").to_numpy()
        theirs = pd.Series(self.dates, dtype=object).fillna("").to_numpy()
        for date in set(dates[asked]).intersection(theirs).difference(dates[recognised]):
            own = asked & (dates == date)
            unlike[own] = self.signatures and means_differ(marks[own], self.signatures.rows[theirs == date])
        return unlike

    def _of_other_pattern(
        self, predicted: np.ndarray, keys: pd.DataFrame, flights: Flights, other_day: np.ndarray
    ) -> np.ndarray:
        """Rows that only their names place in the training field, and whose flight's pattern denies it."""
        asked = other_day & (flights.site == 0) & np.isnan(flights.metres) & ~flights.new_year
        if not (asked & pd.notna(flights.plots)).any():
            return np.zeros(len(asked), bool)
        own = pd.DataFrame({"plot": flights.plots, "date": flights.dates, "site": flights.sites})
        own["predicted"] = np.where(asked, predicted, np.nan)
        return asked & breaks_pattern(self.held_out.join(keys, on="row"), own)

    def _recognised(
        self, X: np.ndarray, marks: np.ndarray, named: np.ndarray | None, flights: Flights | None
    ) -> np.ndarray:
        """The training row that each row is, or -1."""
        if not self.signatures:
            return np.full(len(X), -1)
        found = self.signatures.find(X, marks, named, self.probe, self.dates)
        if flights and named is None:
            return self.signatures.on_own_date(found, flights.dates, self.dates)
        return found

    def is_outside(self, estimates: Estimates, lenient: bool) -> np.ndarray:
        """Which rows are unlike the training rows. One sound row in twenty is a little so.

        With `lenient`, those pass whose wider interval allows for it, if predicted within the measured range.
        So do those that are `as_expected`.
        """
        observed, novelty, predicted = self.held_out["observed"], estimates.novelty, estimates.values[0]
        passes = ((novelty < self.domain.far) & lenient) | estimates.as_expected
        return (novelty > 1) & ~(passes & (observed.min() <= predicted) & (predicted <= observed.max()))


def batches(X: np.ndarray) -> list[np.ndarray]:
    """The rows a few hundred at a time, so that what is made of them takes little memory."""
    return np.array_split(X, max(1, len(X) // _CHUNK_ROWS))


def held_out_summary(
    held_out: pd.DataFrame, plots: list[str | None], dates: list[str | None], sites: Any
) -> dict[str, Any]:
    """The scores by date, and the held-out rows with their plot and date and a flag for their novelty."""
    keys = pd.DataFrame({"plot_id": plots, "date": dates}).iloc[held_out["row"]].reset_index(drop=True)
    rows = keys.join(held_out.drop(columns="novelty")).assign(outside_training=held_out["novelty"] > 1)
    by_date = scores_by_date(rows.assign(site="" if sites is None else np.asarray(sites)[rows["row"]]))
    return {"by_date": by_date, "held_out": rows.drop(columns="row").to_dict("list")}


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
