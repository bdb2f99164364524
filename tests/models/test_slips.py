"""Readings with the slips that people make: codes, typing errors, other units and other years."""

import numpy as np
import pandas as pd
import pytest
from models_files import DATES, trial_table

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
