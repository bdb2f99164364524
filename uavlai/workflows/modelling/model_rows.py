"""A table as a model sees it: its predictors, and what the model can tell about each row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, join_flags
from uavlai.errors import InputError
from uavlai.models.data.dataset import (
    day_numbers,
    group_codes,
    site_labels,
)
from uavlai.models.data.predictors import find_predictors
from uavlai.models.data.season_table import REACH_DAYS
from uavlai.models.estimates import Estimates, estimate
from uavlai.models.estimators.functions import Blend
from uavlai.models.estimators.transforms import transformed
from uavlai.models.trained import Trained, batches
from uavlai.models.validation.intervals import NORMAL_QUANTILE
from uavlai.models.validation.lots import (
    beyond_readings,
    lots_by_ground,
    lots_by_name,
    lots_by_step,
    passed_over,
    ranks_by_name,
)
from uavlai.models.validation.recalibration import NewRows
from uavlai.models.validation.same_field import LEAST_CHANCE
from uavlai.models.validation.unread_groups import (
    Design,
    Factor,
    about_flights,
    dividing_columns,
    is_treatment,
    levels_of,
)
from uavlai.readers.tables.dates import date_column
from uavlai.readers.tables.ids import as_ids
from uavlai.readers.tables.names import listed, loose, match_column
from uavlai.readers.tables.truth import PLACES
from uavlai.workflows.modelling.conditions import (
    check_settings,
    other_conditions,
    places_in_metres,
    unknown_conditions,
)
from uavlai.workflows.modelling.row_flights import of_new_date, of_new_year, row_flights
from uavlai.workflows.modelling.source import Source
from uavlai.workflows.modelling.whole_season import on_schedule, plot_numbers, varying_columns


@dataclass(frozen=True)
class ModelRows:
    """`source` has a row for each of `X`: for an end-of-season model, one per plot, from `flown`.

    `differs` marks the rows that were made under other conditions, which `warnings` describe, and `unknown`
    those whose conditions cannot be compared.
    """

    trained: Trained
    source: Source
    flown: pd.DataFrame
    plot_column: str | None
    X: np.ndarray
    design: Design
    estimates: Estimates
    differs: np.ndarray
    unknown: np.ndarray
    notes: list[str]
    warnings: list[str]

    @classmethod
    def of(cls, trained: Trained, source: Source, id: str | None) -> Self:
        if not len(source.table):
            raise InputError(f"{source.where}: has no rows. Give a table of plots and their features.")
        schedule, plot_column = trained.schedule, source.plot_column(id)
        needed = schedule.features if schedule else trained.predictors
        X, notes = find_predictors(source.table, needed, source.where)
        check_settings(trained, source)
        (differs, warnings), unknown = other_conditions(trained, source), unknown_conditions(trained, source)
        on_new_date, new_year, flown = (
            of_new_date(trained, source),
            of_new_year(trained, source),
            source.table,
        )
        if schedule:
            plot = plot_numbers(source, plot_column)
            table, near, used = on_schedule(schedule, X, source, plot)
            table = schedule.with_traits(table.loc[:, table.columns.isin(trained.predictors)])
            X = table.reindex(columns=trained.predictors).to_numpy()
            differs, unknown = (np.bincount(plot, rows & used) > 0 for rows in (differs, unknown))
            differs, on_new_date = differs | ~near, np.bincount(plot, ~on_new_date) == 0
            new_year = np.bincount(plot, new_year & used) > 0
            if count := (~near).sum():
                warnings.append(
                    f"{count} plots lack a flight within {REACH_DAYS} days of one of the model's."
                )
            source = _by_plot(source, plot, used)
        flights, named = row_flights(trained, source, plot_column, X, on_new_date, new_year)
        design = _design(trained, source, plot_column)
        estimates = estimate(trained, X, named, flights, design)
        plain = source.dates.isin([line.date for line in trained.flight_lines])
        plain &= estimates.unproven & ~(estimates.untested | estimates.of_training_field)
        if plain.any():
            notes.append(
                f"{plain.sum():,} rows have the date of a training flight, but nothing shows that they are "
                "of its field, so its readings do not correct them. If they are, predict them in one table "
                "with the training plots, and give them all the same site."
            )
        if (estimates.untested & estimates.in_training & ~on_new_date).any():
            warnings.append(
                "Some plots are there twice on one date, with different features, so the table seems to hold "
                "several fields. Give it a column site: until then, its new rows count as another field's."
            )
        if count := estimates.other_pattern.sum():
            warnings.append(
                f"{count:,} rows have the training plots' names, but their flights do not rank the plots as "
                "the training flights did, so they count as another field's. If the field is the same, give "
                "both tables a column site."
            )
        return cls(
            trained, source, flown, plot_column, X, design, estimates, differs, unknown, notes, warnings
        )

    @cached_property
    def _lots(self) -> np.ndarray:
        """Each row's lot by its ground, and by its name. A named site or a training flight is not divided."""
        lots, open_rows = np.zeros((2, len(self.X)), int), self._open_rows
        lots[0, open_rows] = lots_by_ground(places_in_metres(self.source)[open_rows])
        if (names := self._open_names) is not None:
            named = lots_by_name(names)
            if len(named) and not named.any():
                flights = group_codes(self.source.dates)[open_rows]
                named = lots_by_step(ranks_by_name(names), self._features(open_rows), flights)
            lots[1, open_rows] = named
        return lots

    @cached_property
    def _open_rows(self) -> np.ndarray:
        """The rows of which neither the model nor a site tells the field."""
        return self.estimates.unproven & (site_labels(self.source.table) == "")

    @cached_property
    def _open_names(self) -> pd.Series | None:
        """Their plots' names, unless their places tell it."""
        if self.plot_column and np.isnan(places_in_metres(self.source)[self._open_rows]).any():
            return as_ids(self.source.table[self.plot_column])[self._open_rows]
        return None

    def _features(self, rows: np.ndarray) -> np.ndarray:
        return self._in_batches(partial(transformed, self.trained.domain.transforms), rows)

    def _in_batches(self, function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
        """A function of these rows' predictors, with their gaps filled."""
        fill = self.trained.pipeline.filler.fill
        return np.vstack([function(fill(self.X[own])) for own in batches(np.arange(len(self.X))[rows])])

    def beyond_readings(self, read: np.ndarray) -> np.ndarray:
        """The rows whose numbers run on from those `read`, and which may so be of a second field.

        The training field is known to be one.
        """
        beyond = np.zeros(len(read), bool)
        if (names := self._open_names) is not None:
            rows = self._open_rows & self.on_flights_of(read)
            beyond[rows] = beyond_readings(ranks_by_name(names[rows[self._open_rows]]), read[rows])
        return beyond & ~self._lots[1].any() & ~self.estimates.flown_again

    def check_one_row_each(self, readings: np.ndarray) -> None:
        """Refuse `readings`, NaN for a row without one, that each fell to two plots of the same name."""
        trained, table, read = self.trained, self.source.table, ~np.isnan(readings)
        if not self.plot_column or trained.keys.dropna(subset="plot").duplicated(keep=False).mean() > 0.5:
            return
        keys = {"plot": table[self.plot_column], "date": self.source.dates, "site": site_labels(table)}
        rows = pd.DataFrame(keys).assign(y=readings, features=np.nansum(self.X, axis=1))[read]
        shared = rows.drop_duplicates().duplicated([*keys, "y"], keep=False)
        if shared.mean() > 0.5:
            raise InputError(
                f"{self.source.where}: plot {rows['plot'][shared.idxmax()]} is there twice on one date, with "
                "different features, so its reading fits both. If they are different fields, give the table "
                "and the readings a column site. If they are samples of one plot, average them."
            )

    def on_flights_of(self, marked: np.ndarray) -> np.ndarray:
        """The rows that share their date and site with any of those marked, and may be of their field."""
        keys = [self.source.dates.to_numpy(), site_labels(self.source.table), self.estimates.unproven]
        on_flights = pd.Series(marked).groupby(keys, dropna=False).transform("any").to_numpy()
        return on_flights & ~self.out_of_reach(marked)

    def still_unread(self, read: np.ndarray) -> dict[str, np.ndarray]:
        """For each factor, the rows of levels that have no training readings, nor any of those `read`."""
        levels = self.design.levels
        return {
            name: rows & ~levels[name].isin(levels[name][read & rows]).to_numpy()
            for name, rows in self.estimates.unread.items()
        }

    @cached_property
    def _treatments(self) -> Design:
        """Those of the table itself, which the model need not know."""
        table, plots = self.source.table, plot_numbers(self.source, self.plot_column)
        features = self.trained.schedule.features if self.trained.schedule else self.trained.predictors
        columns = dividing_columns(table, plots, [self.trained.target, self.plot_column or "", *features])
        return Design({name: own for name, own in columns.items() if is_treatment(name, own)}, plots)

    def _passed_over(self, read: np.ndarray) -> Iterator[tuple[str, pd.Series, np.ndarray]]:
        """Each column of treatments, its levels, and the new rows for which those `read` cannot vouch."""
        if not (read := read & self.estimates.unproven).any():
            return
        (treatments, plots), signatures = self._treatments, self.trained.signatures
        new, dates = self.estimates.unproven & self.on_flights_of(read), self.source.dates.to_numpy()
        keys = pd.DataFrame({"plot": plots, "date": dates, "site": site_labels(self.source.table)})
        marks = self._in_batches(lambda X: X @ signatures.projection if signatures else 0 * X[:, :1], new)
        marks, theirs = about_flights(marks, dates[new], marks[read[new]], keys[read].reset_index(drop=True))
        in_training = {loose(factor.name): factor.plots for factor in self.trained.factors}
        for name, levels in treatments.items():
            factor, rows = Factor.of(name, levels[read], plots[read]), np.zeros(len(new), bool)
            # Readings of a single level cannot show that the levels are still missed alike.
            known = in_training.get(loose(name), {}) if len(factor.plots) > 1 else {}
            rows[new] = factor.unread(levels[new], plots[new], marks, theirs, known)
            rows[new] |= factor.unread_on_flights(levels[new], plots[new], keys[new], keys[read])
            yield name, levels, rows

    def of_unread_treatments(self, read: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """The rows for which a wider interval is not enough, in training or among those `read`, and why."""
        untested = {factor.name for factor in self.trained.factors if not factor.is_tested}
        unread = [
            (name, self.design.levels[name], rows, "train again")
            for name, rows in self.still_unread(read).items()
            if name in untested
        ]
        unread += [(*each, "add them to --truth") for each in self._passed_over(read)]
        flagged, warnings = np.zeros(len(read), bool), []
        for name, levels, rows, remedy in unread:
            if (rows & ~flagged).any():
                dates = set(self.source.dates[rows].dropna())
                some = dates and levels[~rows].isin(levels[rows]).any()
                warnings.append(
                    f"No plot was read whose {name} is {listed(sorted(set(levels[rows])))}"
                    f"{f' on {listed(sorted(dates))}' if some else ''}, so {rows.sum():,} rows are flagged "
                    f"unread_group. Read a few such plots, and {remedy}."
                )
            flagged |= rows
        return flagged, warnings

    @property
    def usual_on_flight(self) -> np.ndarray:
        """The rows of a new flight that have their features, and do not stand out from its others."""
        flights = [self.source.dates.to_numpy(), site_labels(self.source.table)]
        return self.estimates.unproven & self.trained.is_usual(self.X, self.estimates.novelty, flights)

    def out_of_reach(self, read: np.ndarray) -> np.ndarray:
        """The new rows that seem to be of another field than any of those `read`."""
        if not (read & (new := self.estimates.unproven)).any():
            return np.zeros(len(read), bool)
        other, (ground, named) = self._on_unread_side(read), self._lots
        other[new] |= passed_over(named[new], read[new])
        return other | (new & ~np.isin(ground, ground[read & new]))

    def _on_unread_side(self, read: np.ndarray) -> np.ndarray:
        """Where a new date seems to stack the training field and another, the one that has none of `read`.

        A single new field may share some of its names with the training plots. So unless the table holds
        training rows, the readings must keep to one side by more than chance.
        """
        new, apart = self.estimates.unproven, self.estimates.apart
        sides = set(apart[read & new])
        other = new & ~np.isin(apart, list(sides)) & (len(sides) == 1)
        chance = (1 - other.sum() / max(new.sum(), 1)) ** (read & new).sum()
        return other & (chance < LEAST_CHANCE or self.estimates.in_training.any())

    def for_recalibration(self, rows: np.ndarray) -> NewRows:
        """These rows, which must have a prediction."""
        trained, table = self.trained, self.source.table
        predicted = self.estimates.values[0, rows]
        # Even a perfect model needs some error, as the unit in which the readings are judged.
        least = 1e-5 * (trained.pipeline.most - trained.pipeline.least) or 1
        error = np.maximum(trained.interval.half_width(predicted) / NORMAL_QUANTILE, least)
        features = self._features(rows)
        places = [name for name in table if loose(name) in (*PLACES, "year")]
        site = table.groupby(places, dropna=False).ngroup().to_numpy() if places else np.zeros(len(table))
        dates = self.source.dates
        # Rows that are not shown to be of a training flight may be of another field than those that are.
        site = 3 * site + self.estimates.unproven + (self.estimates.apart & self.estimates.in_training.any())
        ground, named = self._lots
        site = site * (ground.max() + 1) + ground
        days = day_numbers(dates)
        day = (days - days.groupby(site).transform("min")).fillna(0).to_numpy(float)
        blend = trained.pipeline.regression
        doubts = self._in_batches(blend.departures, rows) if isinstance(blend, Blend) else None
        flight = group_codes(dates)[rows]
        keys = site[rows], flight, day[rows], named[rows]
        treatments = tuple(group_codes(levels)[rows] for levels in self._treatments.levels.values())
        return NewRows(predicted, error, features, *keys, doubts, self._ground(rows, site[rows]), treatments)

    def _ground(self, rows: np.ndarray, site: np.ndarray) -> np.ndarray | None:
        """Where these rows lie within their site: in metres, or else in the order of the plots' numbers."""
        places = places_in_metres(self.source)[rows]
        if not np.ptp(places, axis=0).max() > 0 and self.plot_column:
            places = ranks_by_name(as_ids(self.source.table[self.plot_column]).iloc[rows])[:, None]
        within = pd.DataFrame(places)
        within = (within - within.groupby(site).transform("mean")).to_numpy()
        return within if np.ptp(within, axis=0).max() > 1e-3 else None


def _by_plot(source: Source, plot: np.ndarray, used: np.ndarray) -> Source:
    """A row for each plot, with what holds for it on every date and the flags of the flights `used`."""
    table, result = source.table, source.result
    dropped = [*varying_columns(table, plot), date_column(table)]
    first = source.take(np.unique(plot, return_index=True)[1])
    flags = {FLAGS: table[FLAGS].where(used).groupby(plot).agg(join_flags)} if FLAGS in table else {}
    if result and first.result:
        kept = first.result.table.filter(["plot_id", "date", *result.run.get("attributes", ()), "geometry"])
        result = replace(result, table=kept.assign(date=kept["date"].shift(len(kept)), **flags), layers={})
    return Source(first.table.drop(columns=dropped, errors="ignore").assign(**flags), result, source.where)


def _design(trained: Trained, source: Source, plot_column: str | None) -> Design:
    levels = {}
    for factor in trained.factors:
        column = match_column(source.table.columns, factor.name)
        if column and ("" in factor.plots or source.table[column].notna().any()):
            levels[factor.name] = levels_of(source.table[column])
        elif factor.passed_over:
            # Any row may be of such a treatment, as any cell of a map may.
            levels[factor.name] = pd.Series(" or ".join(factor.passed_over), range(len(source.table)))
    return Design(levels, plot_numbers(source, plot_column) if levels else np.arange(len(source.table)))
