"""Recalibration of a new flight or site from a few readings."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models_files import DATES, VALUES, trial_table

import uavlai
from uavlai import InputError
from uavlai.models.validation import recalibration


def test_a_model_without_skill_flags_its_predictions_until_it_is_recalibrated():
    noise, new = (
        uavlai.train(trial_table(), target="lai", model="ridge", features="rgb_r"),
        trial_table(seed=1),
    )
    assert noise.predict(new)["qc_flags"].str.contains("little_skill").all()
    mended = noise.predict(new.drop(columns="lai"), truth=new[["plot_id", "date", "lai"]][::6])
    assert not mended["qc_flags"].str.contains("little_skill").any()


@pytest.fixture(scope="module")
def site():
    """One flight of 200 plots, whose LAI is higher than the model's trials had for the same features."""
    table = trial_table(plots=200, seed=2).query("date == @DATES[2]").reset_index(drop=True)
    return table.assign(lai=0.8 + 1.2 * table["lai"], date=DATES[2] + pd.Timedelta(days=365))


def test_five_readings_mend_a_biased_site(model, site, run):
    site.drop(columns="lai").to_csv("site.csv", index=False), model.save("m.uavlai")
    run("sample", "site.csv", "-n", 5, "--model", "m.uavlai", "-o", "visit.csv")
    read = site["plot_id"].isin(pd.read_csv("visit.csv", dtype=str)["plot_id"])
    site.loc[read, ["plot_id", "lai"]].to_csv("few.csv", index=False)
    assert run("predict", "m.uavlai", "site.csv", "--truth", "few.csv", "-o", "p.csv").exit_code == 0
    before, after = model.predict(site), pd.read_csv("p.csv").assign(lai=site["lai"])
    assert after["in_training"].equals(read) and read.sum() == 5
    errors = [table.eval("(lai - lai_pred) ** 2").mean() ** 0.5 for table in (before, after)]
    assert errors[0] > 1.3 and errors[1] < 0.35
    assert after.eval("lai_low <= lai <= lai_high").mean() > 0.85


def test_readings_of_an_early_flight_tell_of_a_later_one_that_is_as_many_times_off(model):
    table = trial_table(plots=40, seed=3).query("date in [@DATES[0], @DATES[2]]").reset_index(drop=True)
    table = table.assign(lai=0.6 * table["lai"], date=table["date"] + pd.Timedelta(days=365))
    later = model.predict(table.drop(columns="lai"), truth=table[["plot_id", "date", "lai"]][:5])[40:]
    assert table["lai"][40:].between(later["lai_low"], later["lai_high"]).mean() > 0.85


def test_training_readings_and_flights_are_left_as_they_are(model, site):
    own, keys = trial_table(), ["plot_id", "date", "lai"]
    before = model.predict(own)[VALUES]
    np.testing.assert_allclose(model.predict(own, truth=own[keys][:5])[VALUES], before)
    after = model.predict(pd.concat([own, site]), truth=pd.concat([own, site[:5]])[keys])
    np.testing.assert_allclose(after[VALUES][:60], before)
    np.testing.assert_allclose(after[VALUES][60:], model.predict(site, truth=site[keys][:5])[VALUES])


def test_readings_that_agree_change_little_and_absurd_ones_are_named(model, site, caplog):
    before = model.predict(site)
    agreeing = before.iloc[:6].eval("lai = lai_pred")[["plot_id", "lai"]]
    after = model.predict(site, truth=agreeing)
    np.testing.assert_allclose(after["lai_pred"], before["lai_pred"])
    # They cannot make a new flight surer than the training flights were.
    assert after.eval("lai_high - lai_pred").mean() > 0.85 * model.held_out.eval("high - predicted").mean()
    model.predict(site, truth=agreeing.assign(lai=agreeing["lai"] * [1, 1, 10, 1, 1, 1]))
    assert "plot 002 disagrees" in caplog.text
    with pytest.raises(InputError, match="model's unit"):
        model.predict(site, truth=agreeing.assign(lai=-9))


@pytest.mark.parametrize(("factors", "flagged"), [(1, False), ([1, 1, 10, 1, 1], True), (100, True)])
def test_a_slip_or_another_unit_in_the_readings_flags_every_row(model, site, factors, flagged):
    few = site[["plot_id", "lai"]][:5]
    result = model.predict(site, truth=few.assign(lai=few["lai"] * factors))
    assert (result["qc_flags"].str.contains("readings_disagree") == flagged).all()


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(2, 6))
def test_a_read_row_is_predicted_as_if_its_reading_were_left_out(seed, count):
    random = np.random.default_rng(seed)
    places = random.normal(size=(12, 3)), *random.integers(2, size=(3, 12))
    rows = recalibration.NewRows(random.normal(size=12), random.uniform(0.5, 2, 12), *places)
    read, readings = np.arange(count), random.normal(1, 2, count)
    with_it, without = rows.recalibrated(read, readings), rows.recalibrated(read[1:], readings[1:])
    assert np.array(with_it)[:, 0] == pytest.approx(np.array(without)[:, 0])
