"""Whatever happens to a flight's files, an update loses none of its stored values."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from season_files import DATES, gauge_season, mosaic_season, write_mosaic, write_plots, write_season

import uavlai
from uavlai.installed import sensor_names
from uavlai.readers.season import read_season
from uavlai.workflows.modelling.conditions import conditions_of
from uavlai.workflows.modelling.source import Source
from uavlai.workflows.season.output import _origin
from uavlai.workflows.season.run import IncompleteSeason

pytestmark = pytest.mark.usefixtures("gauge")


def means(result, column="gauge_value"):
    return result.table.groupby("date")[column].mean().round(6).tolist()


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def update(match, output="season.gpkg", **options):
    with pytest.warns(IncompleteSeason, match=match):
        return uavlai.season("season.toml", output, **options)


@pytest.mark.parametrize("output", ["season.gpkg", "season.csv", "season.xlsx"])
def test_flights_on_a_missing_disk_keep_their_values(tmp_path, run, output):
    uavlai.season(gauge_season(tmp_path, top="align = false"), output)
    gauge_season(tmp_path, [1, 2, 3, 5], "align = false")
    Path("0.txt").unlink()
    for overwrite in (False, True):
        result = update("no such file.*are kept", output, overwrite=overwrite)
        assert means(result) == [4, 8, 12, 20]
        assert result.flights["status"].tolist() == ["kept", "ok", "ok", "ok"]
        assert result.table["qc_flags"].tolist() == ["flight_kept"] * 4 + [""] * 12

    # Under another setting they would be stale, and they cannot be made again.
    gauge_season(tmp_path, [1, 2, 3, 5], "buffer = -0.5")
    Path("0.txt").unlink()
    before = Path(output).read_bytes()
    assert "buffer changed" in run("season", "season.toml", "-o", output).stderr
    assert Path(output).read_bytes() == before
    assert means(update("no such file", output, overwrite=True)) == [2, 3, 5]


def test_a_season_that_is_wholly_archived_needs_no_cache_to_get_new_traits(tmp_path):
    uavlai.season(gauge_season(tmp_path), "season.gpkg")
    gauge_season(tmp_path, top='sown = 2025-05-01\n[traits]\ncolumns = "gauge_value"')
    shutil.rmtree("season.gpkg.cache")
    for rank in range(3):
        Path(f"{rank}.txt").unlink()
    assert update("are kept").traits["gauge_value_auc"].tolist() == pytest.approx([320] * 4)


def test_kept_values_follow_their_plots_and_do_not_outlive_their_polygons(tmp_path):
    file, plots = gauge_season(tmp_path), write_plots(tmp_path)
    plots[:3].to_file("plots.geojson")
    uavlai.season(file, "season.gpkg")
    Path("0.txt").unlink()
    plots[::-1].to_file("plots.geojson")
    assert update("are kept").table["gauge_x"][:4].fillna(0).tolist() == [0, 500008, 500005, 500002]

    plots.loc[1, "geometry"] = plots.geometry[1].buffer(0.1)
    plots.to_file("plots.geojson")
    with pytest.raises(uavlai.OutputError, match="plots 2 changed"):
        uavlai.season(file, "season.gpkg")
    assert update("are kept", overwrite=True).table["gauge_x"][:4].fillna(0).tolist() == [
        500002,
        0,
        500008,
        0,
    ]


def test_a_flight_is_not_dropped_from_the_season_file_once_its_files_are_gone(tmp_path):
    uavlai.season(gauge_season(tmp_path), "season.gpkg")
    Path("2.txt").unlink()
    file = gauge_season(tmp_path, [1, 2])
    with pytest.raises(uavlai.OutputError, match="no longer in the season file"):
        uavlai.season(file, "season.gpkg")
    assert means(uavlai.season(file, "season.gpkg", overwrite=True)) == [4, 8]


@pytest.mark.parametrize("output", ["season.gpkg", "season.csv"])
def test_plots_that_their_file_has_lost_are_not_dropped_unasked(tmp_path, output):
    uavlai.season(file := gauge_season(tmp_path), output)
    before = Path(output).read_bytes()
    write_plots(tmp_path)[:2].to_file("plots.geojson")
    with pytest.raises(uavlai.OutputError, match=r"Plots 007, 1\."):
        uavlai.season(file, output)
    assert Path(output).read_bytes() == before
    assert len(uavlai.season(file, output, overwrite=True).table) == 6


def test_renamed_plots_are_not_lost_ones(tmp_path):
    uavlai.season(file := gauge_season(tmp_path), "season.gpkg")
    write_plots(tmp_path, plot_id=list("abcd"))
    assert uavlai.season(file, "season.gpkg").table["plot_id"].tolist() == list("abcd") * 3


def blank(path):
    with rasterio.open(path, "r+") as file:
        file.write(np.zeros((3, *file.shape), np.uint8))


@pytest.mark.parametrize("harm", [Path.unlink, blank, lambda path: path.write_bytes(b"")])
def test_one_tile_archived_blanked_or_emptied(tmp_path, harm):
    write_plots(tmp_path)
    for name, west in (("west", 500000), ("east", 500007)):
        write_mosaic(f"a_{name}.tif", 0.3, 7, west)
    write_mosaic("b.tif", 0.6)
    file = write_season(tmp_path, {DATES[0]: 'rgb = "a_*.tif"', DATES[1]: 'rgb = "b.tif"'})
    before = uavlai.season(file, "season.gpkg").table.filter(like="rgb")
    harm(Path("a_east.tif"))
    for _ in range(2):
        table = update("are kept").table
        pd.testing.assert_frame_equal(table.filter(like="rgb"), before, check_dtype=False)
        assert table["qc_flags"].str.contains("flight_kept").tolist() == [True] * 4 + [False] * 4

    write_mosaic("a_east.tif", 0.5, 7, 500007)
    table = uavlai.season(file, "season.gpkg").table
    assert table["rgb_cover"][:4].tolist() == pytest.approx([0.3, 0.3, 0.5, 0.5], abs=0.03)
    Path("a_east.tif").unlink()
    assert uavlai.season(file, "season.gpkg", overwrite=True).table["rgb_cover"].count() == 6


def test_a_cube_that_has_lost_bands_keeps_its_spectra(tmp_path, sample_data):
    shutil.copy(sample_data / "plots.geojson", tmp_path)
    with rasterio.open(sample_data / "hsi.tif") as source:
        grid = {key: source.profile[key] for key in ("width", "height", "crs", "transform")}

    def write_cube(*wavelengths):
        with rasterio.open("cube.tif", "w", count=len(wavelengths), dtype="float32", **grid) as cube:
            for band, nm in enumerate(wavelengths, 1):
                cube.write(np.full(cube.shape, 0.05 if nm < 700 else 0.4, np.float32), band)
                cube.set_band_description(band, f"{nm} nm")

    write_cube(670, 800, 950)
    shutil.copy("cube.tif", "later.tif")
    file = write_season(tmp_path, {DATES[0]: 'cube = "cube.tif"', DATES[1]: 'cube = "later.tif"'})
    uavlai.season(file, "season.gpkg")
    write_cube(670, 800)
    assert update("would lose values").layers["band_mean"]["950"].notna().all()


def test_values_of_an_older_method_are_kept_and_marked(tmp_path, monkeypatch):
    import gauge_sensor

    top = 'align = false\n[traits]\ncolumns = "gauge_value"'
    uavlai.season(gauge_season(tmp_path, top=top), "season.gpkg")
    monkeypatch.setattr(gauge_sensor, "SENSOR", replace(gauge_sensor.SENSOR, version=2))
    Path("0.txt").unlink()
    for _ in range(2):
        result = update("another version")
        assert means(result) == [4, 8, 12] and result.flights["method_version"].tolist() == [1, 2, 2]
        assert result.table["qc_flags"].tolist() == ["flight_kept;flight_other_method"] * 4 + [""] * 8
        conditions = conditions_of(Source.read(result))
        assert conditions["gauge"]["method"] == [1, 2]
        assert result.traits["qc_flags"].str.contains("flight_other_method").all()
    assert means(update("no such file", overwrite=True)) == [8, 12]


def test_a_season_of_the_first_release_is_updated_with_its_files_gone(tmp_path, sample_data):
    stored = Path(__file__).parents[1] / "stored" / "format-1"
    folder = shutil.copytree(stored, tmp_path / "tests" / "stored" / "format-1")
    (tmp_path / "sample_data").mkdir()
    for name in ("plots.geojson", "rgb.tif"):
        shutil.copy(sample_data / name, tmp_path / "sample_data")
    before = uavlai.load(folder / "season.gpkg")
    # The stored sample lacks the marks of its origin, which are made from paths.
    marks = _origin(folder / "season.gpkg", read_season(folder / "season.toml", sensor_names()))
    with closing(sqlite3.connect(folder / "season.gpkg")) as database, database:
        mark = "UPDATE run SET value = json_set(value, '$.origin', json(?)) WHERE key = 'season'"
        database.execute(mark, [json.dumps(marks)])
    with pytest.warns(IncompleteSeason, match="cube.*are kept"):
        uavlai.season(folder / "season.toml", folder / "season.gpkg")
    after = uavlai.load(folder / "season.gpkg")
    # It holds only some of the plots. The others are new, and have no kept values.
    kept, now = (result.flat().set_index(["plot_id", "date"]) for result in (before, after))
    kept = kept.filter(regex=r"hsi|lidar|^(std_)?\d")
    pd.testing.assert_frame_equal(now.loc[kept.index, kept.columns], kept, check_dtype=False)
    assert now["hsi_cover"].count() == kept["hsi_cover"].count() > 0
    pd.testing.assert_frame_equal(after.layers["lidar_pad"], before.layers["lidar_pad"])


@pytest.fixture
def poles(tmp_path):
    """Write a season whose poles read these numbers, and leave the files of earlier flights as they are."""
    write_plots(tmp_path)

    def write(*readings, new=1):
        for rank, reading in list(enumerate(readings))[-new:]:
            Path(f"{rank}.txt").write_text("1")
            Path(f"{rank}.pole").write_text(str(reading))
        lines = {DATES[n]: f'gauge = "{n}.txt"\npole = "{n}.pole"' for n in range(len(readings))}
        return write_season(tmp_path, lines)

    assert means(uavlai.season(write(1, 3, 6, new=3), "season.gpkg"), "pole_rise") == [0, 2, 5]
    return write


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("damaged")])
def test_a_kept_flight_still_lends_its_survey_to_new_ones(poles, harm):
    harm(Path("0.pole"))
    poles(1, 3, 6, 9)
    result = update("are kept")
    assert means(result, "pole_rise") == [0, 2, 5, 8]
    assert result.flights["status"].tolist().count("kept") == 1


def test_values_that_rest_on_lost_files_are_not_measured_again_without_them(poles):
    Path("1.txt").unlink()
    for _ in range(2):
        assert means(update("with the help of 2025-06-21 gauge"), "pole_helped") == [1, 1, 1]

    Path("0.pole").unlink()
    shutil.rmtree("season.gpkg.cache")
    poles(1, 3, 6, 9)
    for _ in range(2):
        result = update("with the help of 2025-06-01 pole")
        assert means(result, "pole_rise") == [0, 2, 5, 6]
        assert result.flights["status"].tolist()[-2:] == ["ok", "ok"]


def test_traits_are_not_dropped_because_the_weather_is_missing(tmp_path):
    pd.DataFrame({"date": pd.date_range(DATES[0], DATES[2]), "radiation": 20}).to_csv("sun.csv", index=False)
    file = mosaic_season(tmp_path, top='[traits]\nradiation = "sun.csv"')
    uavlai.season(file, "season.gpkg")
    Path("sun.csv").unlink()
    with pytest.raises(uavlai.OutputError, match=r"(?s)holds traits.*sun\.csv"):
        uavlai.season(file, "season.gpkg")
    assert gpd.read_file("season.gpkg", layer="traits")["intercepted_radiation"].notna().all()


def test_readings_are_not_dropped_because_their_file_was_cut_short(tmp_path):
    file, output = gauge_season(tmp_path, top='truth = "lai.csv"'), tmp_path / "season.gpkg"
    rows = ["plot_id,lai,note", "10,1.5,", "2,2.5,lodged"]
    (tmp_path / "lai.csv").write_text("\n".join(rows))
    for _ in range(2):
        uavlai.season(file, output)
    (tmp_path / "lai.csv").write_text("\n".join(rows[:2]))
    with pytest.raises(uavlai.OutputError, match="ground readings"):
        uavlai.season(file, output)
    assert len(uavlai.load(output).layers["truth"]) == 2
    assert len(uavlai.season(file, output, overwrite=True).layers["truth"]) == 1


def test_one_rounds_readings_are_not_dropped_for_those_of_the_next(tmp_path):
    file = gauge_season(tmp_path, top='truth = "lai.csv"')
    for days in (DATES[:1], DATES[:2]):
        pd.DataFrame({"plot_id": "10", "date": days, "lai": 1.5}).to_csv("lai.csv", index=False)
        uavlai.season(file, "season.gpkg")
    pd.DataFrame({"plot_id": "10", "date": DATES[1:3], "lai": 1.5}).to_csv("lai.csv", index=False)
    with pytest.raises(uavlai.OutputError, match=f"3 filled cells on {DATES[0]}, and now has 0"):
        uavlai.season(file, "season.gpkg")
