"""Whole seasons through the real sensors."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
from season_files import DATES, mosaic_season, write_mosaic, write_season

import uavlai
from uavlai.simulation import Field, Flight, write_flight
from uavlai.workflows.season.run import IncompleteSeason


def test_each_date_equals_its_own_extraction_and_the_dataset_agrees(sample_data, tmp_path):
    files = {
        "rgb": sample_data / "rgb.tif",
        "cube": sample_data / "hsi.tif",
        "las": sample_data / "lidar.las",
    }
    flights = [{"date": DATES[0], "rgb": files["rgb"]}, {"date": DATES[1], **files}]
    season = uavlai.season(
        {"plots": sample_data / "plots.geojson", "flights": flights}, tmp_path / "season.gpkg"
    )
    alone = uavlai.extract(sample_data / "plots.geojson", date=DATES[1], **files)
    plots = len(alone.table)
    pd.testing.assert_frame_equal(
        season.flat()[plots:].reset_index(drop=True), alone.flat(), check_dtype=False
    )
    assert season.table["hsi_ndvi"][:plots].isna().all()

    data = season.dataset
    assert data["band_mean"].dims == ("plot_id", "date", "wavelength") and data["lidar_h95"].units == "m"
    np.testing.assert_array_equal(data["band_mean"].sel(date=DATES[1]), alone.spectra["band_mean"])
    np.testing.assert_array_equal(data["lidar_h95"].sel(date=DATES[1]), alone.table["lidar_h95"])


def test_a_tile_behind_a_virtual_mosaic_is_watched(tmp_path):
    mosaic_season(tmp_path, (0.3,))
    rasterio.shutil.copy(tmp_path / "0.tif", tmp_path / "all.vrt", driver="VRT")
    file = write_season(tmp_path, {DATES[0]: 'rgb = "all.vrt"'})
    for cover in (0.3, 0.7):
        write_mosaic(tmp_path / "0.tif", cover)
        table = uavlai.season(file, tmp_path / "season.gpkg").table
        assert table["rgb_cover"].mean() == pytest.approx(cover, abs=0.03)


def test_a_bad_sensor_costs_only_its_own_columns(tmp_path):
    mosaic_season(tmp_path)
    file = write_season(tmp_path, {DATES[0]: 'rgb = "0.tif"', DATES[1]: 'rgb = "1.tif"\ncube = "absent.tif"'})
    with pytest.warns(IncompleteSeason, match=r"absent\.tif"):
        table = uavlai.season(file).table
    assert table["rgb_cover"].tolist() == pytest.approx([0.1] * 4 + [0.5] * 4, abs=0.03)
    assert table["qc_flags"].str.contains("flight_failed").tolist() == [False] * 4 + [True] * 4


def test_a_changed_sidecar_or_wavelength_list_is_measured_again(sample_data, tmp_path):
    with rasterio.open(sample_data / "hsi.tif") as source:
        grid = {key: source.profile[key] for key in ("width", "height", "crs", "transform")}
    with rasterio.open(tmp_path / "cube.img", "w", "ENVI", count=2, dtype="uint16", **grid) as cube:
        cube.write(np.broadcast_to(np.uint16([[[500]], [[4000]]]), (2, grid["height"], grid["width"])))
    (tmp_path / "cube.img.aux.xml").unlink(missing_ok=True)
    header = (tmp_path / "cube.hdr").read_text()
    shutil.copy(sample_data / "plots.geojson", tmp_path)
    file = write_season(tmp_path, {DATES[0]: 'cube = "cube.img"\nwavelengths = "nm.txt"'})
    for scale, nir in ((10000, 800), (20000, 800), (20000, 805)):
        (tmp_path / "cube.hdr").write_text(f"{header}reflectance scale factor = {scale}\n")
        (tmp_path / "nm.txt").write_text(f"670\n{nir}\n")
        bands = uavlai.season(file, tmp_path / "season.gpkg").layers["band_mean"]
        assert bands[str(nir)].mean() == pytest.approx(4000 / scale)
    recorded = uavlai.load(tmp_path / "season.gpkg").run["season"]["settings"]
    assert recorded == {DATES[0]: {"wavelengths": str(tmp_path / "nm.txt")}}


def test_from_flights_to_a_model_and_back_to_season_traits(run, tmp_path):
    covers = (0.1, 0.5, 0.9, 0.7, 0.3)
    mosaic_season(tmp_path, covers, 'truth = "ground.csv"')
    readings = [
        f"{plot};{day};{4 * c:.1f};{90 * n}"
        for n, (day, c) in enumerate(zip(DATES, covers, strict=True))
        for plot in (10, 2, 7, 1)
    ]
    (tmp_path / "ground.csv").write_text("\n".join(["Plot;Date;lai;biomass", *readings]))
    pd.DataFrame({"date": pd.date_range(DATES[0], DATES[-1]), "radiation": 20}).to_csv("sun.csv", index=False)
    assert run("season", "season.toml").exit_code == 0
    assert (
        run("train", "season.gpkg", "--target", "lai", "--features", "rgb_cover", "--model", "plsr").exit_code
        == 0
    )

    traits = '[traits]\nmodel = "model.uavlai"\ncolumns = ["lai_pred", "lai"]\n'
    traits += 'radiation = "sun.csv"\nbiomass = "biomass"'
    mosaic_season(tmp_path, covers, f'truth = "ground.csv"\n{traits}')
    assert run("check", "season.toml").exit_code == 0
    outcome = run("season", "season.toml", "--figure", "curves.svg")
    assert outcome.exit_code == 0 and outcome.stdout.count("unchanged") == 5
    found = uavlai.load("season.gpkg").layers["traits"]
    assert found["plot_id"].tolist() == ["10", "2", "007", "1"] and found.area.tolist() == [4] * 4
    assert found["lai_pred_auc"].tolist() == pytest.approx(found["lai_auc"].tolist(), rel=0.02)
    assert found["intercepted_radiation"].tolist() == pytest.approx(
        (found["lai_auc"] / 4 * 20).tolist(), rel=0.04
    )
    assert found["rue"].between(0.3, 0.4).all()
    assert "Median" in (tmp_path / "curves.svg").read_text()

    assert run("predict", "model.uavlai", "season.gpkg").exit_code == 0
    assert "--overwrite" in run("season", "season.toml", "-o", "predictions.gpkg").stderr


def test_a_missing_model_or_column_costs_no_flight(run, tmp_path):
    mosaic_season(tmp_path, top='[traits]\nmodels = "absent.uavlai"\ncolumns = "lai_pred"')
    outcome = run("season", "season.toml")
    assert outcome.exit_code == 2 and "absent.uavlai" in outcome.stderr and "lai_pred" in outcome.stderr
    assert len(uavlai.load("season.gpkg").table) == 12


def test_a_planted_shift_is_found_and_applied_to_plots_and_terrain(tmp_path):
    field, flight = Field(plots=6, columns=3, rows=3, plot_length=3, margin=2), Flight(rgb_pixel=0.02)
    first = write_flight(field, flight, tmp_path / "first", ["rgb", "dsm", "dtm"])
    later = write_flight(
        field, replace(flight, shift=(0.26, -0.15), seed=1), tmp_path / "later", ["rgb", "dsm"]
    )
    flights = [
        {"date": day, "rgb": files["rgb"], "dsm": files["dsm"]}
        for day, files in zip(DATES, (first, later), strict=False)
    ]
    season = {"plots": first["plots"], "dtm": first["dtm"], "flights": flights}
    reported, applied = (
        uavlai.season(season, tmp_path / "season.gpkg", align=align) for align in (False, None)
    )

    assert reported.flights.loc[2, ["shift_east_m", "shift_north_m"]].tolist() == pytest.approx(
        [0.26, -0.15], abs=0.02
    )
    assert not reported.flights["shift_applied"].any() and "--align" in reported.run["notes"][-1]
    assert applied.flights["shift_applied"].tolist() == [False, False, True, True]
    assert applied.table.geometry.equals(reported.table.geometry)
    for column in ("rgb_cover", "dsm_h50", "dsm_volume"):
        before, after = (float(abs(run.dataset[column].diff("date")).mean()) for run in (reported, applied))
        assert after < min(0.01, before / 2)


def test_the_real_potato_season(real_data):
    folder = real_data / "imagery" / "potato"
    flights = [
        {
            "date": pd.Timestamp("2019-05-01") + pd.Timedelta(days=day),
            "rgb": folder / f"MOSAIC/*_{day}_RGB.tif",
            "dsm": folder / f"DSM/*_{day}_dsm.tif",
        }
        for day in (30, 40, 70, 100)
    ]
    season = uavlai.season(
        {"plots": folder / "Data_Total.shp", "dtm": folder / "DSM/1_30_dsm.tif", "flights": flights}
    )
    cover, height = (
        season.dataset[name].median("plot_id").to_numpy() for name in ("rgb_cover", "dsm_volume")
    )
    assert cover[0] < 0.05 < cover[1] < 0.5 < cover[2] and cover[3] < cover[2]
    assert height[0] < 0.02 and height[1] < height[2] and 0.2 < height[2] < 1
    assert season.traits["rgb_cover_auc"].notna().all()


def test_a_layer_that_the_user_deleted_comes_back(tmp_path):
    file, output = mosaic_season(tmp_path), tmp_path / "season.gpkg"
    uavlai.season(file, output)
    with closing(sqlite3.connect(output)) as database:
        database.executescript("DROP TABLE curves; DELETE FROM gpkg_contents WHERE table_name = 'curves'")
    uavlai.season(file, output)
    saved = uavlai.load(output)
    assert len(saved.layers["curves"]) == 4 * 41
    assert saved.columns["rgb_cover_auc"].unit.endswith("days")
