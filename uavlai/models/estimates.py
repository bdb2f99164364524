"""A model's predictions and intervals for a table's rows, and its doubts of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import YEARS
from uavlai.models.parallel import run_all
from uavlai.models.standing import Standing, standing_of
from uavlai.models.trained import Assessment, Trained, batches
from uavlai.models.validation.between_dates import borne_out
from uavlai.models.validation.early_stage import lower_ends
from uavlai.models.validation.flight_lines import flight_widening, on_flight_lines
from uavlai.models.validation.group_errors import Grouping, group_corrections
from uavlai.models.validation.intervals import NORMAL_QUANTILE, interval_ends
from uavlai.models.validation.late_stage import outgrown
from uavlai.models.validation.same_field import Flights
from uavlai.models.validation.unread_groups import Design, about_flights, added_share


class Estimates(NamedTuple):
    """One value per row. The fields without a comment are those of `Standing`."""

    values: np.ndarray  # three: the prediction and the ends of its interval, or NaN without any predictor
    novelty: np.ndarray  # as in `Domain`, and infinite without any predictor
    in_training: np.ndarray  # a training row, which has the values that it had while held out
    of_training_field: np.ndarray
    untested: np.ndarray
    unproven: np.ndarray
    needs_readings: np.ndarray
    unskilled: np.ndarray
    apart: np.ndarray
    other_pattern: np.ndarray
    flown_again: np.ndarray
    too_early: np.ndarray  # may be of a younger crop than the model can tell
    too_late: np.ndarray  # may have `outgrown` it
    doubtful: np.ndarray  # depends on the model's `odd_flights`
    as_expected: np.ndarray  # a usual row of a flight that is `borne_out`
    unread: dict[str, np.ndarray]  # for each of the model's `factors`, the rows of a level without readings


def estimate(
    model: Trained, X: np.ndarray, named: np.ndarray | None, flights: Flights, design: Design
) -> Estimates:
    """`X` has the model's `predictors`, with NaN for gaps. `named` is as in `Signatures.find`."""
    rows = model.assess(X, named, flights.dates)
    namesakes = np.zeros(len(X), bool) if named is None else named[:, 0] >= 0
    standing = standing_of(model, rows, flights, namesakes)
    predicted, half = _on_their_flights(model, X, rows, flights, standing)
    predicted, half = _in_their_groups(model, predicted, half, flights, design, standing)
    unread = _unread(model, rows, flights, design)
    half = np.hypot(half, added_share(model.factors, unread) * model.interval.half_width(predicted))
    values = np.vstack([predicted, interval_ends(predicted, half, model.limits)])
    values[1], too_early = _before_first_reading(model, values, flights, standing)
    novelty = np.where(rows.empty | np.isnan(rows.novelty), np.inf, rows.novelty)
    known = (novelty <= 1) & namesakes
    if model.signatures:
        held_out = model.held_out.groupby("row")[["predicted", "low", "high"]].mean()
        known = np.isin(rows.found, held_out.index.intersection(model.signatures.fitted)) & ~rows.empty
        values[:, known] = held_out.loc[rows.found[known]].to_numpy().T
    times = pd.DataFrame(flights.times | {"date": flights.dates})
    trusted = standing.flown_again & ~((standing.needs_readings & ~known) | standing.unskilled)
    return Estimates(
        values=values,
        novelty=novelty,
        in_training=known,
        of_training_field=standing.of_training_field,
        untested=standing.untested,
        unproven=standing.unproven & ~known,
        needs_readings=standing.needs_readings & ~known,
        unskilled=standing.unskilled & ~known,
        apart=standing.apart,
        other_pattern=standing.other_pattern,
        flown_again=standing.flown_again & (flights.place is not None),
        too_early=too_early & ~known,
        too_late=outgrown(model.target, model.readings, times, flights.sites, values) & ~known,
        doubtful=rows.leaning | _on_odd_flight(model, rows.found, flights),
        as_expected=_borne_out(model, values, flights, trusted)
        & model.is_usual(X, novelty, [flights.dates, flights.sites]),
        unread={name: own & ~known for name, own in unread.items()},
    )


def is_outside(model: Trained, estimates: Estimates, lenient: bool) -> np.ndarray:
    """Which rows are unlike the training rows. One sound row in twenty is a little so.

    With `lenient`, those pass whose wider interval allows for it, if predicted within the measured range.
    So do those that are `as_expected`.
    """
    observed, novelty, predicted = model.held_out["observed"], estimates.novelty, estimates.values[0]
    passes = ((novelty < model.domain.far) & lenient) | estimates.as_expected
    return (novelty > 1) & ~(passes & (observed.min() <= predicted) & (predicted <= observed.max()))


def _on_their_flights(
    model: Trained, X: np.ndarray, rows: Assessment, flights: Flights, standing: Standing
) -> tuple[np.ndarray, np.ndarray]:
    """The predictions and half widths, given what the model knows of each row's flight."""
    predicted, doubled = rows.predicted, standing.untested & (standing.unskilled | ~standing.tested)
    half = model.interval.half_width(predicted, rows.novelty, doubled)
    if model.flight_interval:
        dates = np.where(standing.of_training_field, flights.dates, "")
        change, share = on_flight_lines(model.flight_lines, predicted, dates, flights.sites)
        if (blend := model.flight_blend) and len(corrected := np.flatnonzero(share)):
            fill = model.pipeline.filler.fill
            changes = run_all(lambda own: blend.instead_of(predicted[own], fill(X[own])), batches(corrected))
            change[corrected] += share[corrected] * np.concatenate(changes)
        predicted = np.clip(predicted + change, *model.limits)
        half += share * (model.flight_interval.half_width(predicted, rows.novelty) - half)
    if not model.interval.is_for_transfer:
        interval = model.flight_interval or model.interval
        widening = flight_widening(model.readings, interval, flights.dates, flights.sites)
        half *= np.where(standing.untested, 1, widening)
    return predicted, np.maximum(half, standing.least_half)


def _in_their_groups(
    model: Trained,
    predicted: np.ndarray,
    half: np.ndarray,
    flights: Flights,
    design: Design,
    standing: Standing,
) -> tuple[np.ndarray, np.ndarray]:
    """The same, given the held-out errors of each row's treatments and trial."""
    if model.interval.is_for_transfer or not (groupings := list(_groupings(model, flights, design))):
        return predicted, half
    interval = model.flight_interval or model.interval
    change, widening = group_corrections(model.readings, interval, groupings, predicted)
    # On another flight the bias may or may not recur.
    doubt = NORMAL_QUANTILE * change * standing.untested
    corrected = np.clip(predicted + change * ~standing.untested, *model.limits)
    return corrected, np.hypot(half * np.where(standing.untested, 1, widening), doubt)


def _groupings(model: Trained, flights: Flights, design: Design) -> Iterator[Grouping]:
    """The trials, unless their flights have dates; each treatment; and each treatment on each flight."""
    read, dated = model.readings, any(model.dates)
    new = pd.DataFrame(flights.times | {"date": flights.dates, "site": flights.sites})
    names = [name for name in ("site", *(["date"] if dated else YEARS)) if name in read]
    names = [name for name in names if read[name].nunique() > 1]
    theirs, own = _joined(read, names), _joined(new, names)
    if names and not dated:
        yield Grouping(theirs, own)
    for factor in model.factors:
        if factor.levels:
            levels = pd.Series(factor.levels, dtype=object).iloc[read["row"]].set_axis(read.index)
            given = design.levels.get(factor.name)
            yield Grouping(levels, pd.Series(None, new.index, object) if given is None else given)
            if names and given is not None:
                yield Grouping(theirs + levels, own + given)


def _joined(rows: pd.DataFrame, names: list[str]) -> pd.Series:
    """These columns as one label. Any that the rows lack is blank."""
    columns = (column.fillna("").astype(str) + " " for _, column in rows.reindex(columns=names).items())
    return sum(columns, pd.Series("", rows.index))


def _unread(model: Trained, rows: Assessment, flights: Flights, design: Design) -> dict[str, np.ndarray]:
    if not (design.levels and model.signatures):
        return {}
    marks = np.where(rows.empty[:, None], np.nan, rows.marks)
    marks, read = about_flights(marks, flights.dates, model.signatures.rows, model.keys)
    # Another trial has blocks of its own, whatever their numbers.
    same_trial = (flights.site >= 0) & ~flights.new_year
    keys = pd.DataFrame({"date": flights.dates, "site": flights.sites if any(model.sites or ()) else ""})
    return {
        factor.name: factor.unread_on_flights(design.levels[factor.name], design.plots, keys, model.keys)
        | factor.unread(design.levels[factor.name], design.plots, marks, read)
        & (same_trial | (not (factor.is_block or factor.local)))
        for factor in model.factors
        if factor.name in design.levels
    }


def _before_first_reading(
    model: Trained, values: np.ndarray, flights: Flights, standing: Standing
) -> tuple[np.ndarray, np.ndarray]:
    """The intervals' lower ends, which reach down for a younger crop, and the rows that are too early."""
    # An untested season is already flagged and widened for all that may differ in it.
    days = flights.days_early * ~(flights.new_year & standing.needs_readings)
    low, too_early = lower_ends(values[0], values[1], days, model.held_out["observed"].to_numpy())
    low = np.maximum(low, model.least)
    # A file before format 5 keeps the intervals that it always gave, and such rows are flagged.
    return (values[1], low < values[1]) if model.times is None else (low, too_early)


def _borne_out(model: Trained, values: np.ndarray, flights: Flights, asked: np.ndarray) -> np.ndarray:
    dates = np.where(asked, flights.dates, np.array(None))
    error = (values[2] - values[0]) / NORMAL_QUANTILE
    new = pd.DataFrame({"date": dates, "site": flights.sites, "predicted": values[0], "error": error})
    return borne_out(model.readings, new)


def _on_odd_flight(model: Trained, found: np.ndarray, flights: Flights) -> np.ndarray:
    """The rows that are `found` among the doubtful training rows, or have the date and site of one."""
    rows = model.odd_flights.rows if model.odd_flights else np.zeros(0, int)
    on_flight = np.isin(found, rows)
    for date, site in {(model.dates[row], model.sites[row] if model.sites else "") for row in rows}:
        same_date = (flights.dates == date) if date else np.full(len(found), bool(site))
        on_flight |= same_date & ((flights.sites == site) | (flights.site == 0))
    return on_flight
