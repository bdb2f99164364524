"""Flights and fields that the readings do not speak for, in tables that name no site."""

import numpy as np
import pandas as pd
import pytest
from models_files import DATES, NM, VALUES, trial_features, trial_table

import uavlai
from uavlai.models.validation.early_stage import days_early, days_early_by_label
from uavlai.models.validation.lots import lots_by_name, lots_by_step, passed_over

KEYS = ["plot_id", "date", "lai"]


def flagged(predicted, flag="untested_flight"):
    return predicted["qc_flags"].str.contains(flag)


def inside(predicted):
    return predicted.eval("lai_low <= lai <= lai_high")


def table_of(seed, plots=30):
    return trial_table(plots, seed, NM[::9])


def test_a_crop_younger_than_any_that_was_read_is_flagged_and_inside_its_interval():
    """Weeds keep the only feature from falling, so the young crop looks like the smallest that were read."""
    random = np.random.default_rng(0)
    lai = np.outer([0.2, 1, 1.1, 1.2], random.uniform(2, 3, 30)).ravel()
    table = pd.DataFrame({"plot_id": np.arange(120) % 30, "date": DATES.repeat(30), "lai": lai})
    table["rgb_g"] = np.maximum(lai, 2) + random.normal(0, 0.05, 120)
    table.loc[:29, "date"] -= pd.Timedelta(days=7)
    model = uavlai.train(table[30:], target="lai", model="ridge")
    found = model.predict(table)
    assert flagged(found, "early_stage").tolist() == [True] * 30 + [False] * 90 and inside(found)[:30].all()
    later = model.predict(table[30:60].assign(date=DATES[3] + pd.Timedelta(days=7), rgb_g=2.1))
    assert not flagged(later, "early_stage").any()
    assert not flagged(model.predict(table, truth=table[KEYS][:5]), "early_stage").any()
    table["dap"] = (table.pop("date") - DATES[0]).dt.days + 30
    found = uavlai.train(table[30:], target="lai", model="ridge").predict(table)
    assert flagged(found, "early_stage").tolist() == [True] * 30 + [False] * 90


def test_an_earlier_crop_within_the_range_of_the_readings_is_not_flagged():
    table = table_of(0)
    found = uavlai.train(table[30:], target="lai", model="ridge").predict(table)[:30]
    assert not flagged(found, "early_stage").any()


def test_days_before_the_first_reading_are_counted_by_the_calendar():
    dates = ["2024-06-01", "2026-06-01", "2024-06-20", "2024-09-01", "T1", None]
    assert days_early(dates, ["2024-06-11", "2024-07-30"]) == pytest.approx([10, 10, 0, 0, 0, 0], abs=0.5)
    assert not days_early(dates, ["2024-06-11", "2024-07-30", "2023-05-20", "2023-07-01"]).any()
    assert not days_early(dates, [None, "T1"]).any()


@pytest.fixture(scope="module")
def three_dates():
    return uavlai.train(table_of(0)[:90], target="lai", model="ridge")


@pytest.mark.parametrize("seed", range(4))
def test_another_field_with_the_same_names_is_known_by_its_pattern(three_dates, seed, caplog):
    assert (flagged(three_dates.predict(table_of(seed)[90:])) == (seed > 0)).all()
    assert ("do not rank the plots" in caplog.text) == (seed > 0)


def test_a_pattern_may_fade_over_more_days_than_the_training_flights_span(three_dates):
    much_later = table_of(1)[90:].assign(date=DATES[3] + pd.Timedelta(days=40))
    assert not flagged(three_dates.predict(much_later)).any()


def test_a_site_column_outweighs_the_pattern():
    model = uavlai.train(table_of(0)[:90].assign(site="Hill"), target="lai", model="ridge")
    assert not flagged(model.predict(table_of(1)[90:].assign(site="Hill"))).any()


def test_one_further_sample_on_a_new_date_is_no_second_field(three_dates):
    new = table_of(0)[90:]
    assert not flagged(three_dates.predict(pd.concat([new, new[:1].eval("rgb_r = rgb_r + 1")]))).any()


def two_fields(names):
    """One day of another year. The first field's LAI is 1 above the model's, and the second's is not."""
    both = pd.concat([table_of(seed)[60:90] for seed in (1, 2)], ignore_index=True)
    both["lai"] += both.index < 30
    return both.assign(plot_id=names, date=DATES[2] + pd.Timedelta(days=365))


STACKED = {
    "stems": [f"{field}-{plot}" for field in "AB" for plot in range(30)],
    "jump": [*range(101, 131), *range(201, 231)],
}


@pytest.mark.parametrize("names", STACKED.values(), ids=STACKED)
def test_two_new_fields_do_not_share_their_readings(three_dates, names, caplog):
    both = two_fields(names)
    found = three_dates.predict(both, truth=both[KEYS][:30:6])
    assert flagged(found).tolist() == [False] * 30 + [True] * 30 and "30 rows may be" in caplog.text
    np.testing.assert_allclose(found[VALUES][30:], three_dates.predict(both)[VALUES][30:])
    assert not flagged(three_dates.predict(both.assign(site="Hill"), truth=both[KEYS][:30:6])).any()

    picked = both["plot_id"].astype(str).isin(uavlai.sample(both, 6, model=three_dates)["plot_id"])
    found = three_dates.predict(both, truth=both[KEYS][picked])
    bias = found.eval("lai_pred - lai").groupby(both.index < 30).mean()
    assert not flagged(found).any() and bias.abs().max() < 0.25


@pytest.mark.parametrize("metres", [0, 900])
def test_polygons_tell_two_new_fields_from_one(three_dates, metres):
    both = two_fields([f"{plot:03}" for plot in range(60)])
    features, truth = trial_features(both)
    table = features.table
    table.loc[30:, "geometry"] = table.translate(metres)[30:]
    found = three_dates.predict(features, truth=truth[KEYS][:30:6]).table
    assert flagged(found).tolist() == [False] * 30 + [metres > 0] * 30


def test_two_new_fields_with_the_same_names_cannot_share_a_reading(three_dates):
    both = two_fields([*range(30)] * 2)
    with pytest.raises(uavlai.InputError, match="plot 0 is there twice"):
        three_dates.predict(both, truth=both[KEYS][:30:6])
    both["site"] = ["Hill"] * 30 + ["Dale"] * 30
    found = three_dates.predict(both, truth=both[[*KEYS, "site"]][:30:6])
    assert flagged(found).tolist() == [False] * 30 + [True] * 30


@pytest.mark.parametrize(
    ("names", "count"),
    [
        (range(1, 61), 1),
        ([*range(1, 61), "check", "border"], 1),
        ([f"R{row}C{column}" for row in range(10) for column in range(10)], 1),
        ([f"{field}{row}-{column}" for field in "NS" for row in range(8) for column in range(8)], 2),
        ([1000 * site + 100 * rep + plot for site in (1, 2) for rep in range(4) for plot in range(9)], 2),
        (["Atlantic", "Russet", None], 1),
        ([None], 1),
    ],
)
def test_names_fall_into_few_large_lots_or_none(names, count):
    names = pd.Series([name and str(name) for name in names], dtype=object)
    assert len(set(lots_by_name(names))) == count


def test_a_block_that_chance_left_unread_is_not_passed_over():
    blocks = np.arange(80) // 20
    assert not passed_over(blocks, np.isin(np.arange(80), [1, 5, 25, 30, 45])).any()
    assert passed_over(blocks, np.arange(80) < 5).sum() == 60


def test_labels_are_counted_back_from_the_first_that_was_read():
    labels = pd.Series(["T1", "T2", "T3", "T10", "tillering", None], dtype=object)
    assert days_early_by_label(labels, ["T3", "T4"]).tolist() == [28, 14, 0, 0, 14, 0]
    assert not days_early_by_label(labels, []).any()


@pytest.mark.parametrize("column", ["date", "stage"])
def test_a_younger_crop_is_flagged_under_a_label_too(column):
    random = np.random.default_rng(0)
    lai = np.outer([0.2, 1, 1.1, 1.2], random.uniform(2, 3, 30)).ravel()
    table = pd.DataFrame({"plot_id": np.arange(120) % 30, column: np.repeat(["T1", "T3", "T4", "T5"], 30)})
    table = table.assign(lai=lai, rgb_g=np.maximum(lai, 2) + random.normal(0, 0.05, 120))
    found = uavlai.train(table[30:], target="lai", model="ridge").predict(table)
    assert flagged(found, "early_stage").tolist() == [True] * 30 + [False] * 90


@pytest.mark.parametrize("rows", [slice(0, 30, 6), slice(0, 5)], ids=["spread", "side by side"])
def test_readings_at_one_end_do_not_vouch_for_a_field_that_is_numbered_on(three_dates, rows):
    both = two_fields(range(500, 560))
    assert flagged(three_dates.predict(both, truth=both[KEYS][rows]))[30:].all()
    assert not flagged(three_dates.predict(both, truth=both[KEYS][::12])).any()
    assert not flagged(three_dates.predict(both.assign(site="Hill"), truth=both[KEYS][rows])).any()


def test_a_step_in_the_features_shows_where_a_second_field_begins():
    features, ranks, flights = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60), np.zeros(60)
    assert not lots_by_step(ranks, features, flights).any()
    features[40:, 0] += 6
    assert lots_by_step(ranks, features, flights).tolist() == [0] * 40 + [1] * 20
    assert not lots_by_step(ranks, features, ranks >= 40).any()


def test_unread_plot_numbers_are_not_enough_where_the_features_deny_the_flight():
    table = table_of(0, plots=80)[160:240]
    model, rest = uavlai.train(table[::2], target="lai", model="ridge"), table[1::2]
    assert not flagged(model.predict(rest)).any()
    assert flagged(model.predict(rest.eval("lidar_h95 = lidar_h95 + 0.15"))).all()


def test_a_plot_whose_coarse_features_equal_its_namesakes_by_chance_is_not_in_training():
    own, other = (table_of(seed)[:30][[*KEYS, "lidar_cover"]].round({"lidar_cover": 2}) for seed in (0, 1))
    other.loc[:3, "lidar_cover"] = own["lidar_cover"]
    model = uavlai.train(own, target="lai", model="ridge")
    assert model.predict(own)["in_training"].all() and not model.predict(other)["in_training"].any()


def test_sites_of_one_season_do_not_speak_for_another_year():
    sites = pd.concat([table_of(seed, 10).assign(site=f"S{seed}") for seed in range(3)])
    model, new = uavlai.train(sites, target="lai", model="ridge"), table_of(5, 10).assign(site="New")
    assert not flagged(model.predict(new)).any()
    assert flagged(model.predict(new.assign(date=new["date"] + pd.Timedelta(days=365)))).all()


@pytest.mark.parametrize(("error", "outside"), [(0, 0), (1, 1)])
def test_a_days_own_light_is_excused_where_the_readings_around_it_bear_the_flight_out(error, outside):
    """The second feature tells nothing of LAI, and is lifted on the new date."""
    random = np.random.default_rng(0)
    lai = np.outer([1, 2, 3, 1.5], random.uniform(0.8, 1.2, 30)).ravel()
    dates = pd.DatetimeIndex([*DATES[:3], DATES[0] + pd.Timedelta(days=7)])
    table = pd.DataFrame({"plot_id": np.arange(120) % 30, "date": dates.repeat(30), "lai": lai})
    table["rgb_g"] = lai + random.normal(0, 0.1, 120) + error * (table.index >= 90)
    table["rgb_r"] = np.where(table.index < 90, random.normal(0, 1, 120), 4)
    found = uavlai.train(table[:90], target="lai", model="ridge").predict(table[90:])
    assert found["outside_training"].mean() == pytest.approx(outside, abs=0.15)


def test_readings_excuse_what_a_whole_flight_shares_but_not_a_plot_that_stands_out():
    """The second feature tells nothing of LAI, and is lifted on the new flight."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"plot_id": np.arange(90) % 30, "date": DATES[:3].repeat(30)})
    table["lai"] = random.uniform(1, 3, 90)
    table["rgb_g"] = table["lai"] + random.normal(0, 0.1, 90)
    table["rgb_r"] = np.r_[random.normal(0, 1, 60), [4] * 29, 20]
    model, new = uavlai.train(table[:60], target="lai", model="ridge"), table[60:]
    assert model.predict(new)["outside_training"].all()
    found = model.predict(new, truth=new[KEYS][::6])
    assert found["outside_training"].tolist() == [False] * 29 + [True]
