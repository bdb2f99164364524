"""What a season file may ask for beyond the measurements: ground truth, predictions and season traits."""

import geopandas as gpd
import pandas as pd

from uavlai.columns import free_names
from uavlai.errors import InputError
from uavlai.methods.growth import LEAST_FLIGHTS
from uavlai.readers.season import SeasonFile, noting
from uavlai.readers.tables.dates import date_column
from uavlai.readers.tables.names import find_column, match_column
from uavlai.readers.tables.table import read_table, source_name
from uavlai.readers.tables.truth import join_truth, keyed
from uavlai.results.result import Result
from uavlai.sensors.registry import find_sensor
from uavlai.workflows.season.result import Season
from uavlai.workflows.season.traits import NO_RADIATION, season_traits, unsupported, usual_columns
from uavlai.workflows.season.weather import Weather, daily_radiation, season_clocks


def read_truth(plan: SeasonFile) -> pd.DataFrame | None:
    """The ground truth with real dates. Its IDs stay as they are, to be joined just as with `--truth`."""
    if plan.truth is None:
        return None
    where, named = source_name(plan.truth, "The ground truth"), plan.settings.id
    truth = read_table(plan.truth, text=[named] if named else [])
    if named and match_column(truth.columns, named):
        return keyed(truth, where, named)
    dated = date_column(truth)
    return truth.assign(**{dated: keyed(truth, where)["date"]}) if dated else truth


def add_extras(result: Season, plan: SeasonFile, plots: gpd.GeoDataFrame, truth: pd.DataFrame | None) -> None:
    """Add them to the result. One that fails is listed in its failures, and costs no flight."""
    if truth is not None:
        result.layers["truth"] = truth
    for model in plan.models:
        from uavlai.workflows.modelling.model import load_model

        with noting(result.failures, "Predictions: "):
            trained = load_model(model)
            predicted = trained.predict(result)
            result.columns, result.run = predicted.columns, predicted.run
            if predicted.table["date"].notna().any():
                result.table = predicted.table
            else:  # A model of the whole season predicts once for each plot.
                result.layers[f"{trained.target}_predictions"] = predicted.table.drop(columns="date")
    if reason := _why_no_traits(plan, result.table["date"]):
        result.run["notes"].append(reason)
    elif not unsupported(result.table["date"]) and (plan.traits or usual_columns(result.table)):
        with noting(result.failures, "Season traits: "):
            _add_traits(result, plan, plots)


def _add_traits(result: Season, plan: SeasonFile, plots: gpd.GeoDataFrame) -> None:
    table = pd.DataFrame(result.table)
    if (truth := result.layers.get("truth")) is not None:
        absent = [name for name in _asked_columns(plan) if not match_column(table.columns, name)]
        if from_ground := [name for name in absent if match_column(truth.columns, name)]:
            table = join_truth(table, truth, from_ground, where="the season").table
    traits = season_traits(Result(table, columns=result.columns), sown=plan.sown, **plan.traits)

    fixed = pd.DataFrame(result.table[["plot_id", *result.run["attributes"]]].iloc[: len(plots)])
    found = traits.table.drop(columns="plot_id")
    found = found.rename(columns=free_names(found.columns, fixed.columns))
    geometry = plots.geometry.reset_index(drop=True)
    result.layers["traits"] = gpd.GeoDataFrame(pd.concat([fixed, found], axis=1), geometry=geometry)
    result.layers["curves"] = traits.curves
    result.columns = traits.columns | result.columns
    result.run["notes"] += traits.notes
    result.run["flags"] |= traits.flags


def check_extras(
    plan: SeasonFile, plots: gpd.GeoDataFrame | None, problems: list[str], warnings: list[str]
) -> None:
    """List, without measuring, what `read_truth` and `add_extras` would refuse or remark on."""
    dates = pd.Series([flight.date for flight in plan.flights], dtype="datetime64[ns]", name="date")
    sensors = [find_sensor(name) for name in {name for flight in plan.flights for name in flight.patterns}]
    known = [name for sensor in sensors for name in sensor.columns] + ([] if plots is None else list(plots))
    before = len(problems)
    with noting(problems):
        if (truth := read_truth(plan)) is not None:
            known += list(truth.columns)
            if plots is not None and len(dates):
                warnings += _unmatched(plots.drop(columns="geometry").merge(dates, how="cross"), truth)
    for model in plan.models:
        from uavlai.workflows.modelling.model import load_model

        with noting(problems):
            known += [f"{load_model(model).target}_{part}" for part in ("pred", "low", "high")]
    if plots is not None and len(problems) == before and all(sensor.columns for sensor in sensors):
        for name in _asked_columns(plan):
            with noting(problems):
                find_column(dict.fromkeys(known), name, "Season traits")
    if "radiation" in plan.traits and len(dates):
        with noting(problems):
            daily_radiation(plan.traits["radiation"], pd.date_range(dates.min(), dates.max()), warnings)
    elif "biomass" in plan.traits:
        problems.append(NO_RADIATION)
    if len(dates):
        with noting(problems):
            weather = Weather(**{key: plan.traits[key] for key in Weather._fields if key in plan.traits})
            season_clocks(pd.date_range(dates.min(), dates.max()), plan.sown, weather, warnings)
    if reason := _why_no_traits(plan, dates):
        warnings.append(reason)


def _unmatched(rows: pd.DataFrame, truth: pd.DataFrame) -> list[str]:
    """Ground rows that fit no plot or flight. They stop nothing, as their flight may be yet to come."""
    try:
        joined = join_truth(rows, truth.assign(_row=1.0), ["_row"], where="the season")
    except InputError as error:
        return [str(error)]
    return joined.notes if len(joined.unmatched) else []


def _asked_columns(plan: SeasonFile) -> list[str]:
    return [*plan.traits.get("columns", []), *filter(None, map(plan.traits.get, ("cover", "biomass")))]


def _why_no_traits(plan: SeasonFile, dates: pd.Series) -> str:
    """A season that has only just begun is worth a remark only if traits were asked for."""
    return unsupported(dates) if plan.traits or dates.nunique() >= LEAST_FLIGHTS else ""
