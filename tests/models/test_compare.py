import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from models_files import NM, trial_table
from sklearn.linear_model import LinearRegression

import uavlai
from uavlai import InputError
from uavlai.models.validation.feature_sets import compare_sets, search_bands
from uavlai.models.validation.hold_outs import date_baseline
from uavlai.workflows.modelling.training_data import training_data


@pytest.fixture(scope="module")
def comparison():
    table = trial_table(nm=NM[::3])
    return uavlai.compare(
        table, target="lai", model="ridge", models={"<ols>": LinearRegression()}, hold_out="Block"
    )


def test_sensors_rank_by_what_they_know(comparison):
    scores = comparison.scores.query("model == 'ridge'").set_index("features")
    assert len(scores.query("kind == 'sensors'")) == 7
    assert scores["r2"]["rgb"] < 0.1 and 0.85 < scores["r2"]["lidar"] < scores["r2"]["lidar + hsi"]
    assert scores["n_features"]["RFECV, SVR"] <= scores["n_features"]["all band statistics"] == 16
    assert (comparison.indices.dropna().eval("abs(searched_r) >= abs(fixed_r)")).all()
    assert comparison.importance.query("kind == 'sensor'")["name"].iloc[-1] == "rgb"


def test_compare_and_train_agree(comparison):
    rmse = uavlai.train(trial_table(nm=NM[::3]), target="lai", model="ridge").scores["rmse"]
    hold_outs = comparison.hold_outs.set_index("hold_out")
    assert hold_outs["folds"].to_dict() == {"random": 5, "plot": 5, "date": 4, "block": 3}
    assert hold_outs["rmse"]["plot"] == pytest.approx(rmse)
    assert comparison.scores.query("features == 'all features' and model == 'ridge'")[
        "rmse"
    ].item() == pytest.approx(rmse)
    assert "&lt;ols&gt;" in comparison._repr_html_()


def test_band_choices_find_nothing_in_noise():
    """Choosing among 120 bands on all 40 rows, and validating afterwards, would give a high R2."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(0.1, 0.5, (40, 120)), columns=map(str, range(500, 980, 4)))
    result = uavlai.compare(table.assign(lai=random.uniform(1, 5, 40)), target="lai", model="plsr", models=[])
    assert result.indices["searched_r"].abs().min() > 0.3
    assert result.scores["r2"].max() < 0.1


def test_the_baseline_knows_only_the_date():
    dates = ["2024-06-01"] * 4 + ["2024-06-11"] * 4 + ["2024-07-11"] * 4
    table = pd.DataFrame({"date": dates, "lai": [0, 2, 1, 1, 3, 3, 3, 3, 5, 5, 5, 5], "rgb_r": range(12)})
    data, rows = training_data(table, target="lai"), np.arange(12)
    assert date_baseline(data, (rows[1:], rows[:1])) == pytest.approx([4 / 3])
    middle = np.delete(rows, rows[4:8]), rows[4:8]
    assert date_baseline(data, middle) == pytest.approx([2] * 4)
    labelled = training_data(table.assign(date=np.repeat(["T1", "T2", "T3"], 4)), target="lai")
    assert date_baseline(labelled, middle) == pytest.approx([3] * 4)


def test_the_command_tries_the_papers_models_and_copes_with_gaps(run, tmp_path):
    table = trial_table(plots=5).filter(regex="^[a-z]")
    table.loc[:4, ["lidar_h95", "lidar_cover"]] = np.nan
    table.to_csv("table.csv", index=False)
    done = run(
        "compare", "table.csv", "--target", "lai", "--json", "c.json", "-o", "c.csv", "--figures", "drawn"
    )
    summary = json.loads((tmp_path / "c.json").read_text())
    assert "rgb + lidar" in done.stdout and "date only" in done.stdout
    assert [row["model"] for row in summary["scores"]] == ["svr", "rfr", "hgbr", "plsr", "auto"] * 3
    assert set(pd.read_csv("c.csv")["n"]) == {20}
    assert {path.stem for path in (tmp_path / "drawn").iterdir()} == {
        "sensors",
        "hold_outs",
        "importance",
        "held_out",
    }


def test_a_column_with_one_value_cannot_be_held_out():
    with pytest.raises(InputError, match="same 'year'"):
        uavlai.compare(trial_table().assign(year=2024), target="lai", hold_out=["year"])


def test_the_published_preset_uses_the_studys_features_and_band_ranges():
    table = trial_table(plots=5, nm=NM[NM >= 650]).assign(
        rgb_exg=lambda t: t["soil"], hsi_cover=lambda t: t["soil"]
    )
    table = table.assign(hsi_ndvi=table["soil"], lidar_plant_points=table["soil"]).drop(
        columns=["plot_id", "date"]
    )
    table["lai"] = 3 + (table["750"] - table["670"]) / (table["750"] + table["670"])
    data = training_data(table, "lai", preset="published")
    assert [name for name in data.X if "_" in name] == ["rgb_r", "lidar_h95", "lidar_cover", "hsi_ndvi"]
    assert min(row["searched_nm"]["nir"] for row in search_bands(data).table_) >= 760
    once = replace(data, procedure=data.procedure._replace(repeats=1))
    scores = {row["features"]: row["rmse"] for row in compare_sets(once, {"ridge": "ridge"}, None)}
    assert scores["hsi"] == scores["indices, searched bands"]
