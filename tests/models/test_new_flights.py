"""Training rows, new dates, other conditions, and recalibration from a few readings."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models_files import DATES, NM, trial_features, trial_table

import uavlai
from uavlai import InputError
from uavlai.models.validation import recalibration
from uavlai.models.validation.flight_lines import flight_widening
from uavlai.models.validation.intervals import Interval
from uavlai.models.validation.scores import r2_within_dates

VALUES = ["lai_pred", "lai_low", "lai_high"]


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
    ("error", "count", "factor"), [(0.5, 3, 1.5 ** (1 / 3)), (1, 2, 0.75**0.5), (0.1, 2, 1.25)]
)
def test_the_errors_of_a_few_groups_are_pulled_towards_the_usual(error, count, factor):
    """The trait's deviation is 1, and every row misses by `error`, without any bias in its group."""
    observed, signs = np.resize([1.0, 1, -1, -1], 1200), np.resize([1, -1, -1, 1], 1200)
    groups = np.arange(1200) // (1200 // count)
    interval = Interval.fit(observed, observed + error * signs, np.ones(1200), groups, transfer=True)
    assert interval.half_width(np.zeros(1)) == pytest.approx(1.645 * error * factor)


def flight(seed, dtm=False, camera="one", version=1, pixels=10_000, **settings):
    features, truth = trial_features(trial_table(seed=seed, nm=NM[::9]), **settings)
    features.table = features.table.assign(qc_rgb_pixels=pixels, qc_rgb_coverage=1.0)
    features.run = deepcopy(features.run) | {"methods": {"lidar": version}}
    features.run["inputs"] = [{"sensor": "dtm", "path": "soil.tif", "date": None}] * dtm
    features.run["sensors"]["hsi"]["camera"] = camera
    return features, truth


def test_a_model_knows_how_its_features_were_made(tmp_path, caplog):
    features, truth = flight(0)
    model = uavlai.load_model(
        uavlai.train(features, truth=truth, target="lai", model="ridge").save(tmp_path / "m.uavlai")
    )
    assert model.plot_size == pytest.approx((2, 5), rel=0.01)
    assert model.summary["conditions"]["rgb"]["pixel_m"] == [0.032]
    assert "other_conditions" not in model.predict(flight(1, pixels=20_000)[0]).flag_counts()
    for change, words in (
        ({"dtm": True}, "with a terrain model"),
        ({"camera": "two"}, "by the camera two"),
        ({"version": 2}, "by version 2"),
        ({"pixels": 1000}, "at 10 cm pixels"),
    ):
        counts = model.predict(flight(1, **change)[0]).flag_counts()
        assert counts["other_conditions"] == counts["outside_training"] == 60 and words in caplog.text
    indices, broad = (flight(seed)[0] for seed in (0, 1))
    for each in (indices, broad):
        each.table["hsi_ndvi"] = each.table["lidar_cover"]
    broad.layers["band_mean"] = broad.layers["band_mean"].rename(columns={"720": "735"})
    of_index = uavlai.train(indices, truth=truth, target="lai", model="ridge", features="hsi_*")
    assert of_index.predict(broad).flag_counts()["other_conditions"] == 60
    colour = uavlai.train(features, truth=truth, target="lai", model="ridge", features="rgb_*")
    assert "other_conditions" not in colour.predict(flight(1, dtm=True, camera="two")[0]).flag_counts()


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_flat_table_carries_how_it_was_made(tmp_path, caplog, suffix):
    def saved(seed, **change):
        return flight(seed, **change)[0].save(tmp_path / f"{seed}{suffix}", overwrite=True)

    features, truth = flight(0)
    of_result, model = (
        uavlai.train(t, truth=truth, target="lai", model="ridge") for t in (features, saved(0))
    )
    assert all(model.summary[key] == of_result.summary[key] for key in ("conditions", "settings"))
    assert not model.predict(saved(1))["qc_flags"].str.contains("conditions").any()
    for change, words in (
        ({"dtm": True}, "with a terrain model"),
        ({"camera": "A & B"}, "by the camera A & B"),
        ({"version": 2}, "by version 2"),
        ({"pixels": 1000}, "at 10 cm pixels"),
    ):
        assert model.predict(saved(1, **change))["qc_flags"].str.contains("other_conditions").all()
        assert words in caplog.text
    with pytest.raises(InputError, match=r"buffer is -0\.3 here"):
        model.predict(saved(1, buffer=-0.3))


def test_stacked_tables_are_judged_row_by_row(caplog):
    features, truth = flight(0)
    model = uavlai.train(features, truth=truth, target="lai", model="ridge")
    alike, other, bare = (flight(seed, dtm=seed == 2)[0].flat() for seed in (1, 2, 3))
    parts = [alike, other, bare.drop(columns="qc_made_with"), alike.assign(qc_made_with="lidar.dtm=yes?")]
    flags = model.predict(pd.concat(parts))["qc_flags"]
    assert flags.str.contains("other_conditions").tolist() == np.repeat([0, 1, 0, 0], 60).tolist()
    assert flags.str.contains("unknown_conditions").tolist() == np.repeat([0, 0, 1, 1], 60).tolist()
    mixed = pd.concat(flight(0, buffer=buffer)[0].flat().merge(truth) for buffer in (0, -0.3))
    assert len(uavlai.train(mixed, target="lai", model="ridge").predict(mixed)) == 120
    assert "different settings (buffer)" in caplog.text


def test_conditions_are_unknown_where_only_one_side_records_them(model):
    foreign, new = uavlai.train(trial_table(), target="lai", model="ridge"), trial_table(seed=1)
    for one, table, truth, flagged in (
        (model, new, None, True),
        (foreign, trial_features(new)[0].flat(), None, True),
        (foreign, new, None, False),
        (model, trial_table(), None, False),
        (model, new.drop(columns="lai"), new[["plot_id", "date", "lai"]][::9], False),
    ):
        assert (
            one.predict(table, truth=truth)["qc_flags"].str.contains("unknown_conditions") == flagged
        ).all()


def test_a_csv_without_a_record_gives_away_its_terrain_model_and_bands(caplog):
    def bare(seed, nm="720", **quality):
        table = trial_table(seed=seed, nm=NM[::9]).rename(columns={"720": nm})
        return table.assign(
            hsi_ndvi=table["lidar_cover"], qc_lidar_ground_seen=0.5, qc_hsi_pixels=9, **quality
        )

    model = uavlai.train(bare(0), target="lai", model="ridge", features="lidar_*,hsi_*")
    for change, words in (
        ({}, ""),
        ({"qc_lidar_dtm_offset": 0}, "with a terrain model"),
        ({"nm": "735"}, "from bands at 450 540 630 735"),
    ):
        flagged = model.predict(bare(1, **change))["qc_flags"].str.contains("other_conditions")
        assert (flagged == bool(change)).all() and words in caplog.text


def lit_differently(seed, plots=20):
    """Each flight's light adds its own error to the only feature, which no regression on it can undo."""
    table = trial_table(plots, seed)[["plot_id", "date", "lai", "biomass"]]
    light = table["date"].map(dict(zip(DATES, [0.6, -0.6, 0.5, -0.5], strict=True)))
    return table.assign(
        rgb_g=table.pop("biomass") / 100 + light, plot_id=f"{seed}-" + table["plot_id"], site="Hill"
    )


@pytest.fixture(scope="module")
def by_flight(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.uavlai"
    return uavlai.load_model(uavlai.train(lit_differently(0), target="lai").save(path))


def test_more_plots_of_the_training_flights_gain_from_their_readings(by_flight):
    new = lit_differently(1, plots=100)
    dated, undated = by_flight.predict(new), by_flight.predict(new.drop(columns="date"))
    errors = [table.eval("(lai - lai_pred) ** 2").mean() ** 0.5 for table in (dated, undated)]
    assert errors[0] < 0.25 and errors[1] > 0.45
    assert by_flight.scores["rmse"] == pytest.approx(errors[0], rel=0.25)
    for table in (dated, undated):
        assert 0.82 < table.eval("lai_low <= lai <= lai_high").mean() < 0.98
    both = pd.concat([new.assign(plot_id="0-1" + new["plot_id"].str[-2:]), lit_differently(0)])
    np.testing.assert_allclose(by_flight.predict(both.drop(columns="site"))[VALUES][:400], dated[VALUES])
    np.testing.assert_allclose(by_flight.predict(new.assign(site="Vale"))["lai_pred"], undated["lai_pred"])


def test_another_field_with_the_same_plot_names_gets_no_flights_correction(by_flight):
    other = lit_differently(1).assign(plot_id=lit_differently(0)["plot_id"])
    plain = by_flight.predict(other.assign(site="Vale"))
    np.testing.assert_allclose(by_flight.predict(other)[VALUES], plain[VALUES])
    assert (by_flight.predict(lit_differently(1))["lai_pred"] - plain["lai_pred"]).abs().mean() > 0.3


def test_a_date_alone_earns_no_flights_correction(by_flight, caplog):
    caplog.set_level("INFO", "uavlai")
    other = lit_differently(1).drop(columns="site")
    for table in (other, other.drop(columns="plot_id")):
        plain = by_flight.predict(table.drop(columns="date"))
        np.testing.assert_allclose(by_flight.predict(table)[VALUES], plain[VALUES])
    assert "nothing shows that they are of its field" in caplog.text


def test_a_training_plot_is_corrected_on_a_flight_on_which_it_was_not_read():
    table = lit_differently(0, plots=25).drop(columns="site")
    unread = table.index % 6 == 0
    found = uavlai.train(table[~unread], target="lai").predict(table[unread])
    assert not found["in_training"].any() and found.eval("(lai - lai_pred) ** 2").mean() ** 0.5 < 0.3


def test_a_further_sample_of_a_plot_is_not_taken_for_another_field():
    table = lit_differently(0, plots=25).drop(columns="site")
    table["plot_id"] = table["plot_id"].replace({"0-001": "0-000", "0-003": "0-002"})
    unread = table.index % 6 == 0
    model = uavlai.train(table[~unread], target="lai")
    found = model.predict(table[unread])
    np.testing.assert_allclose(found[VALUES], model.predict(table)[unread][VALUES])


def test_sample_numbers_that_run_alike_earn_no_flights_correction():
    table, other = (lit_differently(seed).drop(columns="site") for seed in (0, 1))
    model = uavlai.train(table.assign(plot_id=range(80)), target="lai")
    other = other[60:].assign(plot_id=range(20))
    assert model.summary["calibrated_flights"]
    plain = model.predict(other.drop(columns=["date", "plot_id"]))
    np.testing.assert_allclose(model.predict(other)[VALUES], plain[VALUES])


def test_the_files_of_a_training_flight_earn_its_correction(tmp_path):
    def measured(table, path):
        features, truth = trial_features(table.assign(biomass=0, plot_id=table["plot_id"].str[2:]))
        features.table = features.table.drop(columns="site")
        features.run["inputs"] = [{"sensor": "rgb", "path": path, "date": str(day.date())} for day in DATES]
        return features, truth

    features, truth = measured(lit_differently(0), "/hill/rgb.tif")
    model = uavlai.load_model(uavlai.train(features, truth=truth, target="lai").save(tmp_path / "m.uavlai"))
    new, errors = lit_differently(1, plots=100), []
    for path in ("/hill/rgb.tif", "/vale/rgb.tif"):
        predicted = model.predict(measured(new, path)[0]).table["lai_pred"]
        errors.append(((predicted - new["lai"]) ** 2).mean() ** 0.5)
    assert errors[0] < 0.25 and errors[1] > 0.45


def test_flights_are_not_calibrated_without_cause(model):
    assert not model.summary["calibrated_flights"]
    assert not uavlai.train(lit_differently(0), target="lai", group="date").summary["calibrated_flights"]


def test_a_flights_correction_keeps_the_order_of_its_plots_and_leaves_far_ones_alone(by_flight):
    flight = pd.DataFrame({"rgb_g": np.linspace(-2, 9, 200), "date": DATES[0], "site": "Hill"})
    corrected, plain = (by_flight.predict(t)["lai_pred"] for t in (flight, flight.drop(columns="date")))
    assert np.diff(corrected[flight["rgb_g"].between(0.5, 3)]).min() > 0
    assert (corrected - plain).min() < -0.3 and corrected[185:].equals(plain[185:])


@pytest.mark.parametrize("clue", ["same names", "other names", "other record"])
def test_a_field_that_is_stacked_under_the_training_field_gets_no_flights_correction(by_flight, clue):
    own, other = (lit_differently(seed).drop(columns="site") for seed in (0, 1))
    if clue == "same names":
        other["plot_id"] = own["plot_id"]
    elif clue == "other record":
        other = other.assign(plot_id="0-1" + other["plot_id"].str[-2:], qc_made_with="rgb.pixel_m=0.02")
    stacked = by_flight.predict(pd.concat([own, other]))
    np.testing.assert_allclose(stacked[VALUES][:80], by_flight.predict(own)[VALUES])
    np.testing.assert_allclose(stacked[VALUES][80:], by_flight.predict(other)[VALUES])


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


def test_the_potato_studys_model_is_saved_and_ranked(tmp_path):
    table = trial_table(nm=NM[::3])
    model = uavlai.train(table, target="lai", model="fusion")
    loaded, new = uavlai.load_model(model.save(tmp_path / "m.uavlai")), trial_table(seed=1, nm=NM[::3])
    pd.testing.assert_frame_equal(loaded.predict(new), model.predict(new))
    shares = {entry["name"]: entry["share"] for entry in loaded.summary["forest_importance"]}
    assert sum(shares.values()) == pytest.approx(1) and shares["rgb_r"] < 0.02
    assert any(name.startswith("ndvi (") for name in shares) and model.scores["r2"] > 0.9
    with pytest.raises(InputError, match="searches bands"):
        uavlai.train(table, target="lai", model="fusion", features="lidar_*")


def test_a_flights_interval_grows_with_its_mean_error_and_with_the_scarcity_of_its_readings():
    """The errors' deviation is 1. Flight b has one reading, which misses by 3, and flight a has 99."""
    held_out = pd.DataFrame({"row": range(100), "observed": 0.0, "predicted": [0.0] * 99 + [3], "site": None})
    held_out["date"] = ["a"] * 99 + ["b"]
    dates, sites = np.array(["a", "b", "b", "c"]), np.array(["", "", "Hill", ""])
    usual = (1 + 10) / 100
    expected = [1, np.sqrt(1 + 10 - usual), np.sqrt(1 + 10 - usual), 1]
    assert flight_widening(held_out, Interval(1.645, 0, 0), dates, sites) == pytest.approx(expected)


def test_one_reading_does_not_vouch_for_a_biased_flight():
    table = lit_differently(0, plots=100).query("date in @DATES[:2]")
    is_read = (table["plot_id"] < "0-060") & ((table["date"] == DATES[0]) | (table["plot_id"] == "0-001"))
    found = uavlai.train(table[is_read], target="lai").predict(table)[~is_read]
    assert found.eval("lai_low <= lai <= lai_high").groupby(found["date"]).mean().min() > 0.8


def test_one_chance_likeness_does_not_make_a_training_flight():
    table, other = (trial_table(seed=seed, nm=NM[::9]).astype({"date": str}).round(3) for seed in (0, 1))
    model = uavlai.train(table, target="lai", model="ridge")
    other = pd.concat([other, table[:1]])
    assert not model.predict(other.assign(plot_id="B" + other["plot_id"]))["in_training"].any()


@pytest.mark.parametrize("first", [1001, 121], ids=["a jump", "unread plots twice"])
def test_a_stacked_field_is_known_by_its_numbers(first):
    own, other = (
        lit_differently(seed, plots)
        .drop(columns="site")
        .assign(plot_id=lambda t, n=n: t["plot_id"].str[2:].astype(int) + n)
        for seed, plots, n in ((0, 40, 100), (1, 20, first - 1))
    )
    model = uavlai.train(own[own["plot_id"] <= 120], target="lai")
    assert model.summary["calibrated_flights"]
    stacked = model.predict(pd.concat([own, other]))["lai_pred"][len(own) :]
    np.testing.assert_allclose(stacked, model.predict(other.drop(columns="date"))["lai_pred"])
