"""Scores within dates, and the width of intervals on new dates and sites."""

import numpy as np
import pandas as pd
import pytest
from models_files import DATES, NM, lit_differently, trial_features, trial_table

import uavlai
from uavlai.models.validation.intervals import Interval
from uavlai.models.validation.scores import r2_within_dates


def test_scores_within_dates_leave_out_the_growth_between_them(model):
    observed, dates = np.array([1.0, 3, 11, 13]), np.array(["a", "a", "b", "b"])
    assert r2_within_dates(observed, np.array([2.0, 2, 12, 12]), dates) == 0
    assert r2_within_dates(observed, observed + 0.5, dates) == 0.75
    first = model.held_out.query("date == '2024-06-10'")
    squares = (first["observed"] - first["predicted"]) ** 2
    assert model.by_date["r2"][0] == pytest.approx(1 - squares.mean() / first["observed"].var(ddof=0))
    assert model.scores["r2_within_dates"] < model.scores["r2"]
    assert "2024-06-10, 2024-06-24" in model.summary["applies_to"]


@pytest.mark.parametrize("time", ["date", "stage"])
def test_scores_within_dates_leave_out_the_difference_between_sites(time):
    table = pd.concat(trial_table(8, seed, NM[::9]).assign(site=seed) for seed in (0, 1))
    table = table.assign(lai=table["lai"] + 9 * table["site"], lidar_h95=table["site"])
    model = uavlai.train(table.rename(columns={"date": time}), target="lai", model="ridge")
    within = table["lai"] - table.groupby(["site", "date"])["lai"].transform("mean")
    assert model.scores["r2_within_dates"] == pytest.approx(
        1 - model.scores["rmse"] ** 2 / np.mean(within**2)
    )
    assert all(row["r2"] < model.scores["r2"] for row in model.summary["by_date"])


@pytest.mark.parametrize(("group", "factor"), [(None, 2), ("block", 2), ("date", 1)])
def test_intervals_double_on_a_new_date_or_field_unless_such_were_held_out(group, factor):
    model = uavlai.train(
        trial_table(nm=NM[::9]).assign(site="Hill"), target="lai", model="ridge", group=group
    )
    alike = trial_table(seed=1, nm=NM[::9])
    new = alike.assign(plot_id="new " + alike["plot_id"])
    same = model.predict(new)
    for table in (
        new.assign(date=new["date"] + pd.Timedelta(days=365)),
        new.assign(Farm="Vale"),
        alike,
        alike.drop(columns="date"),
    ):
        ratio = model.predict(table).eval("lai_high - lai_pred") / same.eval("lai_high - lai_pred")
        assert ratio[~same["outside_training"]].to_numpy() == pytest.approx(factor)


def test_errors_on_held_out_sites_are_not_discounted_for_their_novelty():
    errors, groups = np.random.default_rng(0).normal(size=3000), np.arange(3000) % 30
    interval = Interval.fit(errors, np.zeros(3000), np.full(3000, 2.0), groups, transfer=True)
    assert interval.half_width(np.zeros(2), np.array([0.5, 3])) == pytest.approx(1.645, abs=0.06)


@pytest.mark.parametrize(
    ("error", "count", "factor"), [(0.5, 3, 1.5 ** (1 / 3)), (1, 3, 0.75 ** (1 / 3)), (0.1, 3, 1.25)]
)
def test_the_errors_of_a_few_groups_are_pulled_towards_the_usual(error, count, factor):
    """The trait's deviation is 1, and every row misses by `error`, without any bias in its group."""
    observed, signs = np.resize([1.0, 1, -1, -1], 1200), np.resize([1, -1, -1, 1], 1200)
    groups = np.arange(1200) // (1200 // count)
    interval = Interval.fit(observed, observed + error * signs, np.ones(1200), groups, transfer=True)
    assert interval.half_width(np.zeros(1)) == pytest.approx(1.645 * error * factor)


def test_two_groups_that_agree_count_as_two_values():
    observed, signs = np.resize([1.0, 1, -1, -1], 1200), np.resize([1, -1, -1, 1], 1200)
    interval = Interval.fit(observed, observed + 0.75 * signs, np.ones(1200), np.arange(1200) // 600, True)
    assert interval.half_width(np.zeros(1)) == pytest.approx(1.645 * 0.75 * (1 + 0.93 / 2), rel=0.005)


@pytest.mark.parametrize(
    ("flights", "group", "flagged"),
    [(1, None, True), (1, "date", True), (2, None, True), (3, None, False), (3, "date", False)],
)
def test_a_new_flight_is_flagged_unless_such_were_held_out_or_it_has_readings(flights, group, flagged):
    table = trial_table(30, nm=NM[::9])
    own, new = table[: 30 * flights], table[90:]
    model = uavlai.train(own[own.index % 3 > 0], target="lai", model="ridge", group=group)
    both = pd.concat([own, new]).drop(columns="lai")
    found = model.predict(both)["qc_flags"].str.contains("untested_flight")
    assert found.equals((both["date"] == DATES[3]) & flagged)
    mended = model.predict(both, truth=new[["plot_id", "date", "lai"]][:5])
    assert not mended["qc_flags"].str.contains("untested_flight").any()


@pytest.mark.parametrize("time", ["date", "year"])
def test_a_site_is_untested_at_a_time_at_which_it_was_not_read(time):
    table = trial_table(nm=NM[::9]).assign(site=["Hill"] * 30 + ["Vale"] * 30, plot_id=range(60))
    table = (
        table.assign(date=np.repeat(DATES[[0, 3]], 30))
        if time == "date"
        else table.drop(columns="date").assign(year=2024)
    )
    model = uavlai.train(table, target="lai", model="ridge")
    new = trial_table(seed=1, nm=NM[::9])[:15].assign(site="Hill", plot_id=range(100, 115))
    for value, flagged in ((DATES[0], False), (DATES[3], True)) if time == "date" else ((2024, 0), (2025, 1)):
        flags = model.predict(new.drop(columns="date").assign(**{time: value}))["qc_flags"]
        assert (flags.str.contains("untested_flight") == flagged).all()


@pytest.mark.parametrize(
    ("change", "flagged"),
    [
        (lambda t: t.assign(lai=t["lai"].where(t.index % 7 > 0, 0)), True),
        (lambda t: t.assign(lai=t["lai"].where(t.index % 7 == 0, 0)), True),
        (lambda t: t.assign(lai=t["lai"].where(t["date"] != DATES[2], 0)), True),
        (lambda t: t.assign(lai=(t["lai"] - 2).clip(0)), False),
        (lambda t: t.assign(lai=(t["lai"] // 2)), False),
        (lambda t: t.assign(**t[["lai", "lidar_h95", "lidar_cover"]].mul(t.index % 7 > 0, axis=0)), False),
        (lambda t: t.assign(**t[["lai", "lidar_h95", "lidar_cover"]].mul(t.index >= 30, axis=0)), False),
    ],
    ids=["some unread", "most unread", "a flight unread", "by degrees", "a score", "bare", "not emerged"],
)
def test_zeros_that_nothing_explains_flag_the_predictions(change, flagged, caplog):
    table = change(trial_table(30, nm=NM[::9]))
    flags = uavlai.train(table, target="lai", features="lidar_*").predict(table)["qc_flags"]
    assert (flags.str.contains("doubtful_zeros") == flagged).all()
    assert ("are 0, for no visible reason" in caplog.text) == flagged


@pytest.mark.parametrize(("group", "flagged"), [("date", [True, False]), ("site", [False, True])])
def test_held_out_dates_do_not_vouch_for_a_new_site_nor_sites_of_the_same_days_for_a_new_date(group, flagged):
    table, new = (trial_table(seed=seed, nm=NM[::9]).eval("site = block % 2") for seed in (0, 1))
    model = uavlai.train(table, target="lai", model="ridge", group=group)
    changes = new.assign(site="Vale"), new.assign(date=pd.Timestamp("2025-06-10"))
    for changed, expected in zip(changes, flagged, strict=True):
        assert (model.predict(changed)["qc_flags"].str.contains("untested_flight") == expected).all()


def is_flagged(predicted, flag="untested_flight"):
    return predicted["qc_flags"].str.contains(flag)


@pytest.mark.parametrize("step", ["date", "site", "year"])
def test_default_training_tests_a_step_and_takes_its_interval_from_that(step, tmp_path):
    """Each group's light shifts the only feature, by far more than twice the error within a group."""
    random = np.random.default_rng(0)
    group, lai = np.repeat(np.arange(24), 20), random.uniform(1, 6, 480)
    light = random.normal(0, 0.4, 24)[group]
    labels = {"date": DATES[0] + pd.to_timedelta(3 * group, "D"), "site": group, "year": 2000 + group}
    table = pd.DataFrame({"plot_id": np.arange(480) % 20, step: labels[step], "lai": lai})
    table["rgb_g"] = lai + light + random.normal(0, 0.05, 480)
    model = uavlai.train(table[group % 2 == 0], target="lai", model="ridge")
    model = uavlai.load_model(model.save(tmp_path / "m.uavlai"))
    (found,), new = model.summary["steps"], model.predict(table[group % 2 == 1])
    assert (found["name"], found["count"]) == (step, 12)
    assert found["rmse"] == pytest.approx(np.mean(light[group % 2 == 0] ** 2) ** 0.5, rel=0.2)
    assert f"On a new {step} (12 held out)" in model.score_lines()[-1]
    assert not is_flagged(new).any() and new.eval("lai_low <= lai <= lai_high").mean() > 0.8
    assert new.eval("lai_high - lai_pred").mean() < 2.5 * found["rmse"]


def test_new_dates_are_flagged_where_the_test_shows_no_skill():
    table = trial_table(30)[["plot_id", "date", "lai"]]
    table["rgb_g"] = table["lai"] + table["date"].map(dict(zip(DATES, [0, 20, -20, 5], strict=True)))
    found = uavlai.train(table[:90], target="lai", model="rfr").predict(table)
    assert is_flagged(found, "little_skill").equals(table["date"] == DATES[3])


def test_tested_dates_do_not_vouch_for_another_season_or_place():
    features, truth = trial_features(trial_table(30, nm=NM[::9]))
    model = uavlai.train(features, truth=truth[:90], target="lai", model="ridge")
    assert not is_flagged(model.predict(features).table).any()
    table = features.table
    renamed = [
        each[90:].assign(plot_id="cell " + each["plot_id"]) for each in (table, features.layers["band_mean"])
    ]
    cells = uavlai.Features(renamed[0], {"band_mean": renamed[1]}, {}, features.run)
    assert not is_flagged(model.predict(cells).table).any()
    for changed in ({"geometry": table.translate(900)}, {"date": table["date"] + pd.Timedelta(days=365)}):
        bands = {"band_mean": features.layers["band_mean"].assign(date=changed.get("date", table["date"]))}
        moved = uavlai.Features(table.assign(**changed), bands, {}, features.run)
        assert is_flagged(model.predict(moved).table)[90:].all()


@pytest.mark.parametrize("with_training_rows", [False, True])
@pytest.mark.parametrize("first_read", [0, 100])
def test_readings_on_a_new_date_do_not_reach_a_stacked_field(first_read, with_training_rows):
    own, other = (lit_differently(seed).drop(columns="site") for seed in (0, 1))
    own["plot_id"], other["plot_id"] = own.index % 20, other.index % 20 + 100
    model = uavlai.train(own[:40], target="lai", model="ridge")
    both = pd.concat([own[: 40 * with_training_rows], own[60:], other[60:]], ignore_index=True)
    is_read = (both["date"] == DATES[3]) & both["plot_id"].between(first_read, first_read + 19)
    before, after = (
        model.predict(both, truth=t) for t in (None, both[is_read][::4][["plot_id", "date", "lai"]])
    )
    assert is_flagged(after).equals((both["date"] == DATES[3]) & ~is_read)
    assert (after["lai_pred"] != before["lai_pred"]).equals(is_read)


def test_a_training_rows_features_on_another_date_do_not_make_it_a_training_row():
    table = trial_table(nm=NM[::9]).drop(columns="plot_id")[:45]
    model = uavlai.train(table, target="lai", model="ridge")
    found = model.predict(pd.concat([table, table[:5].assign(date=DATES[3])]))
    assert found["in_training"].tolist() == [True] * 45 + [False] * 5
