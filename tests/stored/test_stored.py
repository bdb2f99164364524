"""Files written by released versions, from simulated data. They are never written again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import uavlai

HERE = Path(__file__).parent
every_release = pytest.mark.parametrize("folder", sorted(HERE.glob("format-*")), ids=lambda f: f.name)


@every_release
def test_a_result_opens_whole(folder):
    season, expected = uavlai.load(folder / "season.gpkg"), pd.read_csv(folder / "expected.csv")
    assert list(season.table["plot_id"]) == list(expected["plot_id"])
    assert set(season.layers) == {"band_mean", "band_std", "lidar_pad", "flights", "traits", "curves"}
    assert season.run["settings"]["buffer"] == -0.1 and season.columns["lidar_h95"].unit == "m"
    np.testing.assert_allclose(season.table[["lidar_h95", "rgb_cover"]], expected[["lidar_h95", "rgb_cover"]])
    np.testing.assert_allclose(season.spectra["band_mean"].sum("wavelength"), expected["band_sum"])


@every_release
def test_a_model_predicts_as_it_did(folder):
    names = ["lai_pred", "lai_low", "lai_high"]
    predicted = uavlai.predict(folder / "lai.uavlai", folder / "season.gpkg").table
    np.testing.assert_allclose(predicted[names], pd.read_csv(folder / "expected.csv")[names], rtol=1e-6)


@every_release
def test_a_season_file_runs(folder):
    season = uavlai.season(folder / "season.toml")
    assert len(season.table) == 96 and not season.failures


@pytest.mark.parametrize("file", sorted(HERE.glob("model-format-*/*.uavlai")), ids=lambda f: f.stem)
def test_a_later_model_predicts_as_it_did(file):
    """Trained on the first twelve plots of the simulated table beside it."""
    expected = pd.read_csv(file.with_suffix(".csv"))
    predicted = uavlai.predict(file, file.with_name("table.csv"))
    np.testing.assert_allclose(predicted[expected.columns].astype(float), expected.astype(float), rtol=1e-6)
