"""Flights after the last reading. The crops are simulated, and their one feature stops at a closed canopy."""

import numpy as np
import pandas as pd
import pytest

import uavlai
from uavlai.models.data.season_time import on_one_clock
from uavlai.models.validation.late_stage import by_trend

DAYS = [30, 40, 50, 60, 55, 62, 75]
BIOMASS, LAI = [1, 3, 5, 7, 6, 7.4, 10], [1, 3, 4, 4.2, 4.1, 4.2, 3]


def season(means, sown="2024-04-15", seed=0, days=DAYS, closed=7):
    random, day = np.random.default_rng(seed), np.repeat(days, 20)
    vigour = np.tile(np.linspace(0.85, 1.15, 20), len(days))
    table = pd.DataFrame({"plot_id": np.arange(len(day)) % 20, "site": "Hill", "sown": sown})
    table["date"] = pd.Timestamp(sown) + pd.to_timedelta(day, "D")
    table["y"] = np.repeat(means, 20) * vigour + random.normal(0, 0.15, len(day))
    return table.assign(
        rgb_g=np.repeat(np.minimum(means, closed), 20) * vigour + random.normal(0, 0.1, len(day))
    )


def late(predicted):
    return predicted["qc_flags"].str.contains("late_stage").to_numpy().reshape(-1, 20).mean(axis=1).tolist()


def test_a_trend_runs_on_straight_or_slows_to_its_peak():
    days = np.array([30, 40, 70])
    assert by_trend(pd.Series([1, 2, 3], [10, 20, 30]), days) == pytest.approx([3, 4, 7])
    assert by_trend(pd.Series([-9, -4, -1], [10, 20, 30]), days) == pytest.approx([-1, 0, 0], abs=1e-9)
    assert by_trend(pd.Series([3, 2], [20, 30]), days) == pytest.approx([2, 2, 2])


def test_a_winter_crops_days_run_on_over_the_new_year():
    own, read = (pd.DataFrame({"date": d}) for d in (["2026-01-20"], ["2023-11-01", "2024-01-10"]))
    days, read_days = on_one_clock(own, read)
    assert days - read_days == pytest.approx([80, 10], abs=1)


@pytest.mark.parametrize("time", ["sown", "date", "dap"])
def test_only_a_trait_that_outgrew_its_features_is_flagged(time, tmp_path):
    for means, closed, flagged in ((BIOMASS, 7, 1), (BIOMASS, 99, 0), (LAI, 7, 0)):
        table = season(means, closed=closed)
        table = table if time == "sown" else table.drop(columns="sown")
        if time == "dap":
            table = table.drop(columns="date").assign(dap=np.repeat(DAYS, 20))
        target, path = "lai" if means is LAI else "mass", tmp_path / f"{closed}{flagged}.uavlai"
        uavlai.train(table[:80].rename(columns={"y": target}), target=target, model="ridge").save(path)
        assert late(uavlai.load_model(path).predict(table)) == [0] * 6 + [flagged]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_trait_that_went_one_way_is_flagged_when_a_senescing_canopy_turns_it_back(sign):
    table = season(LAI)
    table["y"] = 6 + sign * table["y"]
    assert late(uavlai.train(table[:80], target="y", model="ridge").predict(table)) == [0] * 6 + [1]


def test_readings_of_the_late_flight_lift_the_flag():
    table = season(BIOMASS)
    model = uavlai.train(table[:80], target="y", model="ridge")
    found = model.predict(table, truth=table[["plot_id", "date", "y"]][120::4])
    assert not any(late(found)) and found["y_pred"][120:].mean() == pytest.approx(10, abs=0.5)


def test_another_year_is_compared_by_days_after_sowing():
    years = pd.concat(season(BIOMASS, f"{2020 + year}-04-15", year)[:80] for year in range(3))
    model = uavlai.train(years, target="y", model="ridge")
    for sown in ("2024-03-25", "2024-05-05"):
        assert late(model.predict(season(BIOMASS, sown, 5))) == [0] * 6 + [1]


@pytest.mark.parametrize(("target", "last", "doubted"), [("mass", 15, 0), ("mass", 33, 1), ("lai", 15, 1)])
def test_a_late_harvest_on_the_trend_is_not_taken_for_another_unit(target, last, doubted):
    table = season([1, 3, 5, 7, last], days=[30, 40, 50, 60, 100]).rename(columns={"y": target})
    found = uavlai.train(table, target=target, model="ridge").predict(table)
    flagged = found["qc_flags"].str.contains("doubtful_readings")
    assert flagged[80:].mean() == doubted == flagged.any()
