"""Rows that a model was trained on are recognised, and get their held-out predictions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models_files import DATES, NM, VALUES, lit_differently, trial_features, trial_table

import uavlai


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t,
        lambda t: t.round(dict.fromkeys(t.select_dtypes("float"), 4)),
        lambda t: t.assign(plot_id=t["plot_id"].astype(int), date=t["date"].dt.strftime("%d.%m.%Y")),
        lambda t: t.drop(columns=["plot_id", "date"]),
        lambda t: t.assign(plot_id="renamed " + t["plot_id"]),
        lambda t: t.assign(lidar_h95=t["lidar_h95"] + 0.004),
        lambda t: t.assign(plot_id="renamed " + t["plot_id"]).round(
            dict.fromkeys(t.select_dtypes("float"), 4)
        ),
    ],
    ids=["same", "rounded", "respelt", "no names", "other names", "measured again", "renamed and rounded"],
)
def test_a_training_row_gets_its_held_out_prediction(model, change):
    table = trial_table()
    keys = table[["plot_id"]].assign(date=table["date"].dt.strftime("%Y-%m-%d"))
    expected = keys.merge(model.held_out)[["predicted", "low", "high"]]
    result = model.predict(change(table))
    assert result["in_training"].all()
    np.testing.assert_allclose(result[VALUES], expected)


@pytest.mark.parametrize("date", DATES)
def test_a_training_flight_is_known_when_rounded_and_without_its_date(model, date):
    flight = trial_table().query("date == @date")
    result = model.predict(flight.drop(columns="date").round(3))
    assert result["in_training"].all()
    np.testing.assert_allclose(result[VALUES], model.predict(flight)[VALUES])


@settings(max_examples=10)
@given(st.integers(1, 10**6))
def test_another_trial_with_the_same_names_and_dates_is_not_in_training(model, seed):
    table = trial_table(seed=seed)
    assert not model.predict(table)["in_training"].any()
    for key in ("plot_id", "date"):
        assert not model.predict(table.drop(columns=key))["in_training"].any()


@pytest.mark.parametrize("last", ["005", "022"])
def test_new_plots_among_renamed_and_rounded_training_rows_are_told_apart(last):
    table = trial_table(plots=30, nm=NM[::9])
    is_read = table["plot_id"] < last
    model = uavlai.train(table[is_read], target="lai", model="ridge")
    changed = table.drop(columns="date").round(3).assign(plot_id="x" + table["plot_id"])
    assert model.predict(changed)["in_training"].equals(is_read.rename("in_training"))


def test_a_new_plot_may_share_its_features_where_training_plots_did():
    table = trial_table(nm=NM[::9])
    model = uavlai.train(pd.concat([table, table[:9].assign(plot_id="twin")]), target="lai", model="ridge")
    assert not model.predict(table[9:20].assign(plot_id="new"))["in_training"].any()


def test_coarse_features_without_names_are_told_apart_by_chance_and_date():
    table = lit_differently(0).drop(columns="plot_id").round({"rgb_g": 1})
    model = uavlai.train(table, target="lai")
    new = lit_differently(1).drop(columns="plot_id").round({"rgb_g": 1})
    new["rgb_g"] += np.where(new.index % 4, 0.05, 0)
    assert new["rgb_g"].isin(table["rgb_g"]).any() and not model.predict(new)["in_training"].any()
    expected = model.held_out.assign(row=model.trained.held_out["row"]).sort_values("row")["predicted"]
    np.testing.assert_allclose(model.predict(table)["lai_pred"], expected)


def test_only_the_measured_rows_of_a_flight_are_marked(run):
    features, truth = trial_features(trial_table(nm=NM[::9]))
    features.save("all.gpkg"), features.save("all.csv"), truth.iloc[::2].to_csv("lai.csv")
    run("train", "all.gpkg", "--truth", "lai.csv", "--target", "lai", "--model", "rfr")
    for table in ("all.gpkg", "all.csv"):
        assert "30 rows were measured" in run("predict", "model.uavlai", table, "-o", f"p.{table}.csv").stdout
        assert pd.read_csv(f"p.{table}.csv")["in_training"].tolist() == [True, False] * 30


def test_a_format_1_model_flags_its_in_sample_fit():
    folder = Path(__file__).parents[1] / "stored" / "format-1"
    table = uavlai.predict(folder / "lai.uavlai", folder / "season.gpkg").table
    marked = table["qc_flags"].str.contains("in_sample_fit")
    assert marked.equals(table["in_training"]) and marked.equals(table["date"] == "2021-07-20")


def test_one_chance_likeness_does_not_make_a_training_flight():
    table, other = (trial_table(seed=seed, nm=NM[::9]).astype({"date": str}).round(3) for seed in (0, 1))
    model = uavlai.train(table, target="lai", model="ridge")
    other = pd.concat([other, table[:1]])
    assert not model.predict(other.assign(plot_id="B" + other["plot_id"]))["in_training"].any()
