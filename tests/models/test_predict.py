import subprocess
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from models_files import NM, spectra_of, trial_features, trial_table

import uavlai
from uavlai import InputError

BANDS = [f"{nm:.0f}" for nm in NM]


def test_new_plots_are_predicted_within_honest_intervals(model):
    result = model.predict(
        trial_table(plots=100, seed=1).assign(plot_id=range(100, 500), qc_made_with="lidar.method=1")
    )
    assert np.std(result["lai"] - result["lai_pred"]) < 0.25
    # Calibrated on 60 rows, coverage has a standard deviation of 0.04.
    assert 0.8 < result.eval("lai_low <= lai <= lai_high").mean() < 0.97
    assert result["outside_training"].mean() < 0.15
    assert result["outside_training"].equals(result["qc_flags"] == "outside_training;untested_flight")


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.assign(lidar_h95=t["lidar_h95"] * 100),
        lambda t: t.assign(**(t[BANDS] + 0.1)),
        lambda t: t.assign(**(t[BANDS] * (1 + 0.1 * np.sin(NM / 20)))),
        lambda t: t.assign(**dict.fromkeys(BANDS, np.nan)),
        lambda t: t.assign(lidar_h95=-1e25),
    ],
    ids=["centimetres", "haze", "another calibration", "no cube", "absurd"],
)
def test_strange_rows_are_flagged_and_stay_in_range(model, change):
    result = model.predict(change(trial_table(seed=1)))
    assert result["outside_training"].mean() > 0.9
    assert result.eval("0 <= lai_low <= lai_pred <= lai_high").all() and result["lai_pred"].max() < 11


def test_a_share_never_passes_its_whole():
    table = pd.DataFrame({"rgb_g": np.arange(20.0), "cover_pct": np.arange(20) * 5.0 + np.resize([0, 2], 20)})
    new = pd.DataFrame({"rgb_g": [-10, 10, 30]})
    result = uavlai.train(table, target="cover_pct", model="plsr").predict(new)
    assert result["cover_pct_pred"].tolist() == pytest.approx([0, 51, 100], abs=0.2)
    assert (result["cover_pct_low"].min(), result["cover_pct_high"].max()) == (0, 100)
    wider = uavlai.train(table, target="cover_pct", model="plsr", limits=(-20, np.inf)).predict(new)
    assert wider["cover_pct_pred"].tolist() == pytest.approx([-20, 51, 151], abs=1)


def test_plots_without_plants_or_features_keep_their_rows():
    table = trial_table()
    bare = table.index < 8
    table.loc[bare, [*BANDS, "lidar_h95"]], table.loc[bare, ["lai", "lidar_cover"]] = np.nan, 0.0
    table.loc[59, [*BANDS, "rgb_r", "lidar_h95", "lidar_cover"]] = np.nan
    model = uavlai.train(table.assign(dsm_h95=np.nan), target="lai")
    assert model.scores["n"] == 59 and "dsm_h95" not in model.predictors
    result = model.predict(table)
    assert result["lai_pred"][bare].max() < 0.3 and set(result["qc_flags"][bare]) == {"missing_features"}
    assert np.isnan(result["lai_pred"][59]) and result["qc_flags"][59] == "outside_training;no_features"


def test_a_missing_sensor_is_bridged_by_the_others(model):
    table = trial_table(seed=1)
    result = model.predict(table.assign(lidar_h95=np.nan, lidar_cover=np.nan, qc_made_with="lidar.method=1"))
    assert np.std(result["lai"] - result["lai_pred"]) < 0.3
    assert set(result["qc_flags"]) == {"outside_training;missing_features;untested_flight"}


def test_column_order_spelling_and_percent_change_nothing(model):
    table = trial_table(seed=1)
    other = table.assign(**table[BANDS] * 100).rename(
        columns={b: f"X{b}.0" for b in BANDS} | {"rgb_r": "RGB R"}
    )
    assert model.predict(other.iloc[::-1, ::-1])["lai_pred"].sort_index().to_numpy() == pytest.approx(
        model.predict(table)["lai_pred"]
    )


def test_a_slightly_different_grid_is_resampled(model, caplog):
    def predicted(nm):
        lai = np.linspace(1, 4, 7)
        table = pd.DataFrame(spectra_of(lai, np.ones(7), nm), columns=[f"{band:.1f}" for band in nm])
        return model.predict(table.assign(rgb_r=90, lidar_h95=0.2 * lai, lidar_cover=1 - np.exp(-0.6 * lai)))[
            "lai_pred"
        ]

    with caplog.at_level("INFO", "uavlai"):
        assert predicted(np.arange(451.3, 900, 2.2)).to_numpy() == pytest.approx(predicted(NM), abs=0.02)
    assert "resampled" in caplog.text
    with pytest.raises(InputError, match="bands at 810 to 900 nm"):
        predicted(NM[NM <= 800])
    with pytest.raises(InputError, match="bands at 450 to 460, 490 to 550, 570 to 660, "):
        predicted([475.0, 560, 668, 717, 840] * np.ones(5))


def test_missing_features_are_named(model):
    with pytest.raises(InputError, match="rgb_r, lidar_cover, bands at 700 nm"):
        model.predict(trial_table().drop(columns=["rgb_r", "lidar_cover", "700"]))


def test_only_settings_that_redefine_the_models_features_are_refused(model):
    with pytest.raises(InputError, match=r"buffer is -0.2 here but was 0.0.*nir_threshold is 0.3 here"):
        model.predict(trial_features(nir_threshold=0.3, buffer=-0.2)[0])
    assert len(model.predict(trial_features(workers=3, reflectance_scale=10000)[0]).table) == 60
    features, truth = trial_features()
    lidar = uavlai.train(features, truth=truth, target="lai", features="lidar_*", model="ridge")
    assert len(lidar.predict(trial_features(nir_threshold=0.3)[0]).table) == 60


def test_a_geopackage_keeps_its_polygons_layers_and_flags(model, run):
    features, _ = trial_features(trial_table(seed=1))
    features.table.loc[0, ["qc_flags", "lidar_h95"]] = "lidar_no_ground", 9.0
    features.save("features.gpkg")
    model.save("lai.uavlai")
    assert "lai for 60 of 60 rows" in run("predict", "lai.uavlai", "features.gpkg").stdout
    result = uavlai.load("predictions.gpkg")
    assert isinstance(result.table, gpd.GeoDataFrame) and result.table.geom_equals(features.table).all()
    assert result.spectra.equals(features.spectra)
    assert result.table["lai_pred"].to_numpy() == pytest.approx(model.predict(features).table["lai_pred"])
    assert result.table["qc_flags"][0] == "lidar_no_ground;outside_training;untested_flight"
    assert result.columns["lai_pred"][:2] == ("Predicted LAI", "m²/m²")
    assert result.run["predictions"]["lai"]["rmse"] == model.scores["rmse"]
    assert "lai_pred" not in features.table and "predictions" not in features.run
    assert (
        "never overwritten"
        in run("predict", "lai.uavlai", "features.gpkg", "-o", "features.gpkg", "--overwrite").stderr
    )


def test_predicting_again_clears_its_own_flags_but_not_another_traits(model):
    table = trial_table()
    stale = model.predict(table.assign(rgb_r=1e4)).assign(rgb_r=table["rgb_r"])
    pd.testing.assert_frame_equal(model.predict(stale), model.predict(table))
    assert model.predict(stale.assign(biomass_pred=1.0))["outside_training"].all()


@pytest.mark.parametrize(
    ("dates", "column"), [("20240610", "date"), ("T1", "plot_date"), ("01/02/2024", "plot_date")]
)
def test_a_csv_keeps_every_row(model, run, dates, column):
    table = trial_table().assign(date=dates)
    table.to_csv("table.csv", index=False)
    model.save("lai.uavlai")
    for output in ("p.csv", "p.gpkg"):
        assert run("predict", "lai.uavlai", "table.csv", "-o", output).exit_code == 0
    flat, stored = pd.read_csv("p.csv", dtype={"plot_id": str, "date": str}), uavlai.load("p.gpkg").table
    assert flat[["plot_id", "date"]].equals(table[["plot_id", "date"]])
    assert stored["lai_pred"].to_numpy() == pytest.approx(flat["lai_pred"])
    assert stored[column][0] == (pd.Timestamp(dates) if column == "date" else dates)


def test_predict_needs_no_scikit_learn(model, tmp_path):
    model.save(tmp_path / "m.uavlai")
    trial_table().to_csv(tmp_path / "t.csv")
    code = "import sys, uavlai; uavlai.predict('m.uavlai', 't.csv'); sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0
