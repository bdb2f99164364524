"""The tables and layers that a season writes beside its result."""

from pathlib import Path

import pandas as pd
import pyogrio
import pytest
import rasterio
from season_files import DATES, mosaic_season, write_mosaic, write_plots

import uavlai


def test_traits_and_a_wide_table_are_written_and_kept_up_to_date(run, tmp_path):
    mosaic_season(tmp_path, top="sown = 2025-05-02")
    write_plots(tmp_path, cultivar=["=a", "b", "c", "d"])
    for _ in range(2):
        assert run("season", "season.toml", "--traits", "traits.csv", "--wide", "wide.xlsx").exit_code == 0
    traits, wide = pd.read_csv("traits.csv", dtype={"plot_id": str}), pd.read_excel("wide.xlsx", dtype=object)
    assert traits["plot_id"].tolist() == wide["plot_id"].tolist() == ["10", "2", "007", "1"]
    # Cover rises by 0.02 a day from 0.1 on day 30, so it is 0.8 on day 65.
    assert traits["rgb_cover_closure_das"].tolist() == pytest.approx([65] * 4, abs=1.5)
    assert wide["rgb_cover_senescence_das_after"].tolist() == [70] * 4 and wide["cultivar"][0] == "=a"
    covers = wide.loc[0, [f"rgb_cover_{day}" for day in DATES[:3]]]
    assert covers.tolist() == pytest.approx([0.1, 0.5, 0.9], abs=0.03)

    styles = pyogrio.read_dataframe("season.gpkg", layer="layer_styles").query("f_table_name == 'traits'")
    assert styles[styles["useAsDefault"]]["styleName"].tolist() == ["rgb_cover_auc"]
    Path("traits.csv").write_text("mine")
    assert "--overwrite" in run("season", "season.toml", "--traits", "traits.csv").stderr
    assert "two outputs" in run("season", "season.toml", "--traits", "a.csv", "--wide", "a.csv").stderr


def test_layers_are_saved_by_date_and_only_when_they_have_changed(tmp_path):
    file, output, folder = mosaic_season(tmp_path, (0.2, 0.5)), tmp_path / "season.gpkg", tmp_path / "layers"
    first, second = (folder / day / "rgb_mask.tif" for day in DATES[:2])

    def plant_pixels(path):
        with rasterio.open(path) as mask:
            return (mask.read(1) == 1).sum()

    uavlai.season(file, output)
    assert not uavlai.season(file, output, save_layers=folder).reused
    assert plant_pixels(second) / plant_pixels(first) == pytest.approx(2.5, rel=0.1)
    write_mosaic(tmp_path / "1.tif", 0.8)
    assert uavlai.season(file, output, save_layers=folder).reused == [f"{DATES[0]} rgb"]
    assert plant_pixels(second) / plant_pixels(first) == pytest.approx(4, rel=0.1)

    first.write_text("retouched")
    with pytest.raises(uavlai.OutputError, match="--overwrite"):
        uavlai.season(file, output, save_layers=folder)
