"""How a table's rows stand to a model's training flights, and whether it was tested for that step."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uavlai.models.data.season_time import spans_seasons
from uavlai.models.trained import Assessment, Trained
from uavlai.models.validation.plot_pattern import breaks_pattern
from uavlai.models.validation.same_field import Flights, means_differ
from uavlai.models.validation.scores import LITTLE_SKILL_R2


class Standing(NamedTuple):
    """One value per row."""

    of_training_field: np.ndarray  # shown to be so
    untested: np.ndarray  # of another date or field than the training rows
    unproven: np.ndarray  # is or may be so
    needs_readings: np.ndarray  # unproven, and the model was not tested on such rows
    tested: np.ndarray  # every step that it takes beyond the folds has a test of its own
    unskilled: np.ndarray  # one of those tests went badly
    least_half: np.ndarray  # the half width that they call for, in the trait's unit
    apart: np.ndarray  # as in `Flights`
    other_pattern: np.ndarray  # as in `breaks_pattern`
    flown_again: np.ndarray  # of the training field, on a new date of its season


def standing_of(model: Trained, rows: Assessment, flights: Flights, namesakes: np.ndarray) -> Standing:
    """`namesakes` have the plot and date of a training row."""
    repeats = float(model.keys.duplicated(keep=False).mean())
    recognised, other_day = rows.found >= 0, flights.new_date
    field, in_doubt = flights.of_training_field(recognised, namesakes, repeats, any(model.dates))
    in_doubt = in_doubt | _unlike_their_flight(model, rows, flights, ~in_doubt & ~rows.empty)
    untested = other_day | (field < 0)
    beyond = (untested | in_doubt) & ~model.tested_for(other_day, flights.site < 0)
    apart = flights.apart(repeats, len(set(model.plots)) < len(model.plots))
    other_pattern = _of_other_pattern(model, rows.predicted, flights, other_day & ~apart)
    needed = {
        name: own & beyond for name, own in _needed_steps(model, flights, apart | other_pattern).items()
    }
    least_half, tested, unskilled = _by_steps(model, rows.predicted, needed)
    return Standing(
        of_training_field=field > 0,
        untested=untested,
        unproven=untested | in_doubt,
        needs_readings=beyond & ~tested,
        tested=tested,
        unskilled=unskilled,
        least_half=least_half,
        # Another season's trial is numbered afresh, so the old names do not divide it.
        apart=apart & ~flights.new_year,
        other_pattern=other_pattern,
        flown_again=other_day & ~(apart | other_pattern | flights.new_year) & (flights.site >= 0),
    )


def _needed_steps(model: Trained, flights: Flights, elsewhere: np.ndarray) -> dict[str, Any]:
    """For each step beyond the folds, the rows that would take it if they are of no training flight."""
    # Where sites were tested, a row that names none may well be of a new one.
    unnamed = (flights.site == 0) & any(step.name == "site" for step in model.steps)
    site = ~flights.new_date | elsewhere | (flights.site < 0) | unnamed
    # The test of sites speaks for another season only if the sites were read in several.
    by_site = (flights.site < 0) & (spans_seasons(model.dates, model.times or {}) | ~flights.new_year)
    year = flights.new_date & (flights.new_year | bool(model.schedule)) & ~by_site
    needed = {"date": flights.new_date & ~year & (not model.schedule), "year": year, "site": site}
    return {name: needed[name] for name in model.beyond_folds}


def _by_steps(model: Trained, predicted: np.ndarray, needed: dict[str, np.ndarray]) -> tuple[np.ndarray, ...]:
    """Each row's least half width; whether all its steps were tested; and whether any showed no skill."""
    half, (tested, unskilled) = np.zeros(len(predicted)), np.zeros((2, len(predicted)), bool)
    for step in model.steps:
        own = needed.get(step.name, False)
        half = np.maximum(half, own * step.interval.half_width(predicted))
        tested, unskilled = tested | own, unskilled | (own & (step.skill < LITTLE_SKILL_R2))
    for name in needed.keys() - {step.name for step in model.steps}:
        tested &= ~needed[name]
    return half, tested, unskilled


def _unlike_their_flight(model: Trained, rows: Assessment, flights: Flights, asked: np.ndarray) -> np.ndarray:
    """Those `asked` that only their names place on a training flight, and whose features deny it."""
    asked = asked & (flights.site == 0) & (flights.files <= 0) & np.isnan(flights.metres)
    # Without dates, a column such as `stage` may divide the rows, and the model does not keep it by row.
    asked &= pd.notna(flights.dates) | (not model.times)
    unlike, dates = np.zeros(len(asked), bool), pd.Series(flights.dates).fillna("").to_numpy()
    theirs, signatures = pd.Series(model.dates, dtype=object).fillna("").to_numpy(), model.signatures
    for date in set(dates[asked]).intersection(theirs).difference(dates[rows.found >= 0]):
        own = asked & (dates == date)
        unlike[own] = signatures and means_differ(rows.marks[own], signatures.rows[theirs == date])
    return unlike


def _of_other_pattern(
    model: Trained, predicted: np.ndarray, flights: Flights, asked: np.ndarray
) -> np.ndarray:
    """Those `asked` that only their names place in the training field, and whose pattern denies it."""
    asked = asked & (flights.site == 0) & np.isnan(flights.metres) & ~flights.new_year
    if not (asked & pd.notna(flights.plots)).any():
        return np.zeros(len(asked), bool)
    own = pd.DataFrame({"plot": flights.plots, "date": flights.dates, "site": flights.sites})
    own["predicted"] = np.where(asked, predicted, np.nan)
    return asked & breaks_pattern(model.readings, own)
