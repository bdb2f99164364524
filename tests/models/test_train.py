import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models_files import NM, trial_features, trial_table
from sklearn.base import BaseEstimator, RegressorMixin

import uavlai
from uavlai import InputError
from uavlai.models.estimators.trait import MODELS
from uavlai.workflows.modelling.training_data import training_data

BANDS = [f"{nm:.0f}" for nm in NM]


def test_the_default_model_comes_near_the_measurement_error(model):
    assert model.predictors == ["rgb_r", "lidar_h95", "lidar_cover", *BANDS]
    assert 0.12 < model.scores["rmse"] < 0.22
    assert 0.83 <= model.scores["interval_coverage"] <= 0.97
    held_out = model.held_out
    assert held_out.groupby("plot_id")["fold"].nunique().max() == 1
    assert np.sqrt(np.mean((held_out["observed"] - held_out["predicted"]) ** 2)) == pytest.approx(
        model.scores["rmse"]
    )
    sensors = model.importance.query("kind == 'sensor'").set_index("name")["rmse_increase"]
    assert sensors["hsi"] > 0.3 and abs(sensors["rgb"]) < 0.03


@pytest.mark.parametrize("name", [name for name in MODELS if name != "auto"])
def test_every_model_learns_and_survives_its_file(name, tmp_path):
    table = trial_table(nm=NM[::9])
    model = uavlai.train(table, target="lai", model=name)
    assert model.scores["r2"] > 0.85
    loaded = uavlai.load_model(model.save(tmp_path / "m.uavlai"))
    pd.testing.assert_frame_equal(loaded.predict(table), model.predict(table))
    assert loaded.summary == model.summary


def test_plots_with_their_own_spectra_and_unrelated_lai_score_nothing():
    random = np.random.default_rng(0)
    spectra = random.uniform(0.05, 0.5, (32, 30)).repeat(5, axis=0) + random.normal(0, 0.002, (160, 30))
    table = pd.DataFrame(spectra, columns=BANDS[:30])
    table["Plot"], table["lai"] = (
        np.arange(160) // 5,
        random.uniform(1, 5, 32).repeat(5) + random.normal(0, 0.1, 160),
    )
    honest = uavlai.train(table, target="lai")
    assert -0.2 < honest.scores["r2"] < 0.1 and "hardly better" in honest.summary["notes"][-1]
    published = uavlai.train(table, target="lai", model="ridge", preset="published")
    assert published.scores["r2"] > 0.4 and "may flatter" in published.summary["notes"][0]


def test_the_command_offers_every_model(run):
    assert "|".join(MODELS) in run("train", "--help").stdout


def test_a_held_out_row_has_no_say_in_its_own_prediction():
    table = trial_table(nm=NM[::5])
    before = uavlai.train(table, target="lai").held_out
    own = table["plot_id"].isin(before.query("fold == 0")["plot_id"])
    table.loc[own, "lai"] = table.loc[own, "lai"].to_numpy()[::-1] * 3
    after = uavlai.train(table, target="lai").held_out
    assert after.query("fold == 0")["predicted"].tolist() == before.query("fold == 0")["predicted"].tolist()
    assert after.query("fold == 1")["predicted"].tolist() != before.query("fold == 1")["predicted"].tolist()


def test_published_scores_are_means_over_25_random_folds():
    model = uavlai.train(trial_table(nm=NM[::9]), target="lai", model="plsr", preset="published")
    each = model.held_out.eval("error = (observed - predicted) ** 2").groupby("fold")["error"].mean() ** 0.5
    assert len(each) == 25 and model.scores["rmse"] == pytest.approx(each.mean())


def test_any_estimator_is_fitted_in_each_fold_and_given_the_groups():
    seen = []

    class Mean(RegressorMixin, BaseEstimator):
        def fit(self, X, y, groups=None):
            seen.append((len(y), len(set(groups))))
            self.mean_ = y.mean()
            return self

        def predict(self, X):
            return np.full(len(X), self.mean_)

    table = trial_table(nm=NM[::9])
    model = uavlai.train(table, target="lai", model=Mean(), group="Date")
    assert sorted(seen) == [(45, 3)] * 4 + [(60, 4)]
    assert model.predict(trial_table(seed=1, nm=NM[::9]))["lai_pred"].to_numpy() == pytest.approx(
        table["lai"].mean()
    )


def test_a_group_with_one_value_falls_back_to_plots_and_doubles_the_intervals():
    table = trial_table(nm=NM[::9]).assign(year=2024)
    plain, warned = (
        uavlai.train(table, target="lai", model="ridge", group=group) for group in (None, "year")
    )
    assert warned.scores == plain.scores and "same 'year'" in warned.summary["notes"][0]
    new = trial_table(seed=1, nm=NM[::9]).drop(columns="plot_id")
    new = new[~plain.predict(new)["outside_training"]]
    narrow, wide = (model.predict(new).eval("lai_high - lai_pred") for model in (plain, warned))
    assert wide.to_numpy() == pytest.approx(2 * narrow)


def test_identical_rows_share_a_fold():
    table = trial_table().drop(columns="plot_id")
    data = training_data(pd.concat([table, table]), target="lai")
    assert all(set(test % 60).isdisjoint(train % 60) for train, test in data.folds())


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ("LIDAR_*", ["lidar_h95", "lidar_cover"]),
        ("soil, 500-520", ["soil", "500", "510", "520"]),
        (["Biomass", "qc_*"], ["biomass", "qc_lidar_density"]),
        ("bands", BANDS),
        ("*", ["block", "biomass", "rgb_r", "lidar_h95", "lidar_cover", "soil", *BANDS]),
    ],
)
def test_features_are_chosen_by_pattern(features, expected):
    table = trial_table().assign(lai_pred=1.0, lai_low=0.0, lai_high=2.0, id=np.arange(60))
    assert list(training_data(table, target="lai", features=features).X) == expected


def test_columns_of_the_truth_and_earlier_predictions_are_not_predictors():
    features, truth = trial_features()
    features.table["lidar_pai_pred"] = truth["lai"]
    data = training_data(features, target="lai", truth=truth.assign(hsi_ground=truth["lai"]))
    assert list(data.X) == ["rgb_r", "lidar_h95", "lidar_cover", *BANDS]


def test_a_season_brings_its_own_truth():
    features, truth = trial_features()
    features.layers["truth"] = truth
    assert training_data(features, target="lai").y.tolist() == truth["lai"].tolist()


def test_numbered_columns_are_not_taken_for_wavelengths():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 200)), columns=map(str, range(1, 201)))
    table["lai"] = 3 + table["180"].abs()
    model = uavlai.train(table, target="lai", features="*", model="plsr")
    assert model.summary["wavelengths_nm"] == [] and model.predict(table)["lai_pred"].notna().all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.head(9), {}, "too few rows"),
        (lambda t: t.assign(lai=np.nan), {}, "too few rows"),
        (lambda t: t.assign(lai=0.1), {}, "'lai' is constant"),
        (lambda t: t.assign(rgb_r=0.1), {"features": "rgb_r"}, "every predictor is constant"),
        (lambda t: t[["lai", "soil"]], {}, "--features"),
        (lambda t: t.drop(columns="lai"), {}, "--truth"),
        (lambda t: t.assign(rgb_r=["9o", *["90"] * 59]), {}, "'9o' in data row 1"),
        (lambda t: t, {"features": "dsm_*"}, "matches no column"),
        (lambda t: t, {"features": "lai"}, "matches no column"),
        (lambda t: t, {"group": "lai"}, "both the target and the group"),
        (lambda t: t, {"group": "site"}, "no column 'site'"),
        (lambda t: t.assign(site=t.index < 2), {"group": "site"}, "all but 2 of the rows"),
        (lambda t: t, {"group": "date", "preset": "published"}, "Drop one"),
        (lambda t: t, {"model": "xgboost"}, "no model 'xgboost'"),
        (lambda t: t, {"limits": (0, 1)}, "not within"),
        (lambda t: t[["lai", "rgb_r"]].sample(20_001, replace=True), {}, "up to 20,000 rows"),
    ],
)
def test_what_cannot_be_learnt_is_refused(change, options, message):
    with pytest.raises(InputError, match=message):
        uavlai.train(change(trial_table()), target="lai", **options)


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.sampled_from([*MODELS, "auto", "auto"]))
def test_small_awkward_tables_give_a_model_or_a_message(tmp_path_factory, seed, name):
    random = np.random.default_rng(seed)
    rows, bands = random.integers(10, 18), random.integers(0, 6)
    X = random.choice([0, 0, 0.3, 1, -0.01, np.nan, -3.4e38, 1e6], (rows, bands + 1)) * random.integers(
        2, size=bands + 1
    )
    table = pd.DataFrame(X, columns=["rgb_r", *BANDS[:bands]])
    table = table.assign(
        lai=random.choice([0, 0, 0, 2.5], rows), site=random.integers(random.integers(1, 5), size=rows)
    )
    try:
        model = uavlai.train(table, target="lai", model=name, group="site")
    except InputError as error:
        assert any(cause in str(error) for cause in ("too few", "constant", "searches bands"))
        return
    result = uavlai.predict(model.save(tmp_path_factory.mktemp("model") / "m.uavlai"), table)
    known = result[~result["qc_flags"].str.contains("no_features")]
    assert len(result) == rows and known.eval("0 <= lai_low <= lai_pred <= lai_high").all()


def test_the_command_writes_model_scores_and_figure(run, tmp_path):
    features, truth = trial_features(trial_table(nm=NM[::5]))
    features.save("features.gpkg")
    truth = truth.assign(date=truth["date"] + pd.Timedelta(days=4)).rename(columns={"lai": "LAI "})
    truth.to_csv("lai.csv", sep=";", decimal=",", index=False)
    words = ["train", "features.gpkg", "--truth", "lai.csv", "--target", "lai", "--json", "s.json"]
    assert run(*words).exit_code == 2 and not (tmp_path / "model.uavlai").exists()
    done = run(*words, "--tolerance", 4, "--figure", "fit.png")
    summary = json.loads((tmp_path / "s.json").read_bytes())
    assert f"R2 {summary['r2']:.3f}" in done.stdout and "grouped by plot" in done.stdout
    assert summary == uavlai.load_model("model.uavlai").summary
    assert (summary["model"], summary["target"], summary["truth"]["rows_matched"]) == ("auto", "lai", 60)
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    assert "already exists" in run(*words).stderr
    assert "never overwritten" in run(*words[:-1], "lai.csv", "--overwrite").stderr


def test_users_text_stays_text_in_pages_and_figures(tmp_path):
    table = trial_table().rename(columns={"lai": "<b>$x^$", "soil": "<i>$y_$"})
    model = uavlai.train(table, target="<b>$x^$", features="<i>$y_$,rgb_r", model="ridge")
    page = model._repr_html_()
    assert "&lt;b&gt;$x" in page and "&lt;i&gt;$y" in page and "<i>" not in page
    model.figure().savefig(tmp_path / "fit.svg")


def test_real_spectra_are_predicted_better_than_by_pls(real_data):
    table = real_data / "tables" / "saltmarsh.csv"
    auto, pls = (uavlai.train(table, target="biomass", model=name).scores for name in ("auto", "plsr"))
    assert auto["n"] == 54 and auto["rmse"] < pls["rmse"]


def test_a_wildcard_that_takes_other_traits_says_so(caplog):
    training_data(trial_table(), target="lai", features="lidar_*")
    assert not caplog.text
    training_data(trial_table(), target="lai", features="*")
    assert "also takes block, biomass" in caplog.text


def test_fill_values_in_spectra_are_gaps_and_raise_no_warning_per_band(caplog):
    table = trial_table()
    table.loc[3, BANDS] = -9999
    table.loc[4, "670"] = -0.002
    X = training_data(table, target="lai").X
    assert X.loc[3, BANDS].isna().all() and X.loc[4, "670"] == -0.002
    assert "-9999" not in caplog.text


def test_plots_stay_whole_when_the_truth_is_joined_by_sample():
    table = trial_table().rename(columns={"plot_id": "plot"}).assign(sample_id=np.arange(100, 160))
    data = training_data(table.drop(columns="lai"), truth=table[["sample_id", "date", "lai"]], target="lai")
    assert data.y.tolist() == table["lai"].tolist()
    assert data.group == "plot" and data.groups.tolist() == list(range(15)) * 4


def test_held_out_dates_bring_in_an_index_that_the_model_file_holds(tmp_path):
    table, bands = trial_table(), BANDS[::3]
    # Each date has its own error of calibration in each band.
    table[bands] *= np.random.default_rng(0).normal(1, 0.05, (4, len(bands))).repeat(15, axis=0)
    model = uavlai.train(table, target="lai", group="date", features=bands)
    assert "curve on the strongest features" in [member["name"] for member in model.summary["members"]]
    assert model.scores["r2"] > 0.8
    loaded = uavlai.load_model(model.save(tmp_path / "m.uavlai"))
    pd.testing.assert_frame_equal(loaded.predict(table), model.predict(table))


def test_a_model_of_one_year_meant_for_the_next_spreads_its_weight():
    table = trial_table(nm=NM[::3]).assign(year=2024)
    same, next_year = (
        {member["name"]: member["weight"] for member in model.summary["members"]}
        for model in (uavlai.train(table, target="lai", group=group) for group in (None, "year"))
    )
    assert "curve on the strongest features" in next_year.keys() - same.keys()
    assert max(next_year.values()) < max(same.values())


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
