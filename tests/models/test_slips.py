"""Readings with the slips that people make: codes, typing errors, other units and other years."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from models_files import DATES, NM, trial_table

import uavlai
from uavlai import InputError


def trained(table):
    return uavlai.train(table, target="lai", model="ridge")


@pytest.mark.parametrize("code", [-1, -9, 999])
def test_a_code_for_no_value_gives_the_model_of_empty_cells(code, caplog):
    table = trial_table()
    unread = table["date"] == DATES[1]
    coded, empty = (trained(table.assign(lai=table["lai"].mask(unread, fill))) for fill in (code, np.nan))
    assert coded.scores == pytest.approx(empty.scores)
    assert f"{code} in 'lai' is taken to mean no value" in caplog.text


def test_a_lost_decimal_point_is_named(caplog):
    table = trial_table()
    trained(table)
    assert "slip" not in caplog.text
    table.loc[(row := table["lai"].idxmax()), "lai"] *= 10
    trained(table)
    assert f"({table['plot_id'][row]} on {table['date'][row]:%Y-%m-%d}) lies far" in caplog.text


@pytest.mark.parametrize(("factor", "flagged"), [(0, True), (0.001, True), (1.3, False), (4, True)])
def test_readings_in_another_unit_are_flagged(model, factor, flagged):
    new = trial_table(seed=2).query("date == @DATES[2]").assign(date=DATES[2] + pd.Timedelta(days=365))
    few = new[["plot_id"]].assign(lai=factor * new["lai"])[:5]
    flags = model.predict(new.drop(columns="lai"), truth=few)["qc_flags"]
    assert (flags.str.contains("readings_disagree") == flagged).all()


def test_readings_of_another_year_are_refused():
    table = trial_table().query("date == @DATES[2]").drop(columns="date")
    truth = table[["plot_id", "lai"]].assign(year=2025)
    with pytest.raises(InputError, match="is of the year 2025, but The table is of 2026"):
        uavlai.train(table.drop(columns="lai").assign(year=2026), truth=truth, target="lai")


def test_sample_tells_apart_two_sites_with_the_same_plot_names():
    sites = pd.concat([trial_table(seed=seed).assign(site=name) for seed, name in enumerate("AB")])
    picked = uavlai.sample(sites, 2 * sites["plot_id"].nunique())
    assert not picked.duplicated(["site", "plot_id"]).any() and set(picked["site"]) == {"A", "B"}


def flags_on(predicted, flag):
    return predicted["qc_flags"].str.contains(flag)


@pytest.mark.parametrize(("date", "factor"), [(0, 0), (0, 0.1), (1, 2.2), (2, 1000), (3, 0.405)])
def test_a_training_date_in_another_unit_is_named_and_flagged(date, factor, caplog, tmp_path):
    table = trial_table(nm=NM[::9])
    slipped = table["date"] == DATES[date]
    path = trained(table.assign(lai=table["lai"].mask(slipped, factor * table["lai"]))).save(
        tmp_path / "m.uavlai"
    )
    assert f"15 readings of 'lai' of {DATES[date]:%Y-%m-%d} average" in caplog.text
    assert flags_on(uavlai.predict(path, table), "doubtful_readings")[slipped].all()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("cover", [0, 0.25])
def test_zeros_on_the_first_date_are_doubted_only_under_leaves(seed, cover):
    random = np.random.default_rng(seed)
    lai = np.outer([-np.log(1 - cover) / 0.6, 2, 3, 4], random.uniform(0.7, 1.3, 20)).ravel()
    table = pd.DataFrame({"plot_id": np.arange(80) % 20, "date": DATES.repeat(20), "lai": lai * (lai > 1)})
    table["rgb_cover"] = 1 - np.exp(-0.6 * lai) + random.normal(0, 0.02, 80)
    table["lidar_h95"] = 0.2 * lai + random.normal(0, 0.03, 80)
    assert (flags_on(trained(table).predict(table), "doubtful_readings")[:20] == bool(cover)).all()


@pytest.mark.parametrize("seed", range(5))
def test_sound_dates_are_not_doubted(seed):
    assert trained(trial_table(seed=seed, nm=NM[::9])).trained.odd_flights is None


@pytest.mark.parametrize(("factor", "flagged"), [(0.5, True), (0.75, False), (1.3, False), (2, True)])
def test_readings_that_double_or_halve_the_predictions_say_so(model, factor, flagged):
    new = trial_table(seed=2).query("date == @DATES[2]").assign(date=DATES[2] + pd.Timedelta(days=365))
    few = new[["plot_id"]].assign(lai=factor * new["lai"])[::3]
    assert (flags_on(model.predict(new.drop(columns="lai"), truth=few), "model_overturned") == flagged).all()


@pytest.mark.parametrize(
    ("column", "refused"),
    [
        ({"year": 2023}, True),
        ({"harvest_date": "20.08.2023"}, True),
        ({"year": 2024}, False),
        ({"year": "2023/24"}, False),
        ({"year": 1}, False),
    ],
)
def test_the_year_of_a_harvest_is_compared_with_the_dates_of_the_flights(column, refused):
    table = trial_table(nm=NM[::9])
    truth = table[["plot_id", "biomass"]][:15].assign(**column)
    refusal = pytest.raises(InputError, match="is of the year 2023, but The table is of 2024")
    with refusal if refused else nullcontext():
        model = uavlai.train(table, truth=truth, target="biomass", model="ridge")
    if not refused:
        with refusal:
            model.predict(table, truth=truth.assign(year=2023))


def test_a_flights_training_readings_are_not_taken_for_another_flights(model):
    new = trial_table(seed=2)[:15].drop(columns="lai").assign(date=DATES[3] + pd.Timedelta(days=9))
    with pytest.raises(InputError, match="5 of the readings are those that the model was trained on"):
        model.predict(new, truth=trial_table()[["plot_id", "lai"]][:5])


def even_trial(seed):
    """Twenty plots on four dates, whose readings are good to 6 %."""
    random = np.random.default_rng(seed)
    lai = np.outer([1.5, 2.5, 3.5, 4], random.uniform(0.7, 1.3, 20)).ravel()
    table = pd.DataFrame({"plot_id": np.arange(80) % 20, "date": DATES.repeat(20)})
    return table.assign(
        lidar_h95=0.2 * lai + random.normal(0, 0.01, 80), lai=lai * random.normal(1, 0.06, 80)
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("count", "factor", "flagged"), [(1, 2.2, False), (4, 2.2, True), (10, 0.45, True)])
def test_some_of_a_dates_readings_in_another_unit_are_named(seed, count, factor, flagged, caplog):
    table = even_trial(seed)
    assert trained(table).trained.odd_flights is None and "another unit" not in caplog.text
    on_date = table["date"] == DATES[2]
    table.loc[on_date & (table["plot_id"] < count), "lai"] *= factor
    assert (flags_on(trained(table).predict(table), "doubtful_readings")[on_date] == flagged).all()
    assert f"Among the readings of 'lai' of {DATES[2]:%Y-%m-%d}, those of" in caplog.text


@pytest.mark.parametrize("seed", range(3))
def test_a_halved_date_is_told_from_biomass_that_drifts_over_the_season(seed):
    days = pd.date_range("2024-05-01", periods=6, freq="14D")
    random = np.random.default_rng(seed)
    size = np.tile(random.uniform(0.7, 1.3, 15), 6)
    table = pd.DataFrame({"plot_id": np.arange(90) % 15, "date": days.repeat(15)})
    table["lidar_h95"] = size + random.normal(0, 0.02, 90)
    table["biomass"] = size * np.repeat(1.25 ** np.arange(6), 15) * random.normal(1, 0.06, 90)
    assert uavlai.train(table, target="biomass", model="ridge").trained.odd_flights is None
    table.loc[45:59, "biomass"] /= 2.2
    odd = uavlai.train(table, target="biomass", model="ridge").trained.odd_flights
    assert list(odd.rows) == list(range(45, 60))
