import geopandas as gpd
import pytest
from season_files import DATES, mosaic_season, write_mosaic, write_plots, write_season

import uavlai


def test_sound_inputs_are_described(run, sample_data):
    files = {"plots": "plots.geojson", "rgb": "rgb.tif", "cube": "hsi.tif", "las": "lidar.las"}
    outcome = run("check", *(f"--{option}={sample_data / name}" for option, name in files.items()))
    plots = len(gpd.read_file(sample_data / "plots.geojson"))
    assert outcome.exit_code == 0
    assert outcome.stdout.count(f"covers {plots} of {plots} plots") == 3
    assert outcome.stdout.count("EPSG:32616") == 4


def test_every_problem_is_listed_and_the_sound_files_are_still_described(run, tmp_path):
    write_plots(tmp_path, plot_id=list("AABC"))
    write_mosaic(tmp_path / "good.tif", 0.5)
    for name in ("one.tif", "two.tif"):
        (tmp_path / name).write_text("no image")
    mosaics = [f"--rgb={name}.tif" for name in ("one", "good", "two", "absent")]
    outcome = run("check", "--plots", "plots.geojson", *mosaics, "--date", "June", "--cube", "good.tif")
    assert outcome.exit_code == 2 and "6 problems" in outcome.stderr
    for cause in (
        "repeats the IDs A",
        "one.tif",
        "two.tif",
        "absent.tif",
        "'June' is not a date",
        "good.tif",
    ):
        assert cause in outcome.stderr
    assert "covers 4 of 4 plots" in outcome.stdout


def test_without_plots_the_files_are_still_tried(tmp_path):
    write_mosaic(tmp_path / "good.tif", 0.5)
    (tmp_path / "bad.tif").write_text("no image")
    report = uavlai.check(tmp_path / "absent.shp", rgb=[tmp_path / "good.tif", tmp_path / "bad.tif"])
    assert (
        len(report.problems) == 2 and "absent.shp" in report.problems[0] and "bad.tif" in report.problems[1]
    )


def test_a_bad_file_is_named_without_plots_whatever_it_is_called(tmp_path):
    (tmp_path / "my plots.tif").write_text("no image")
    assert "my plots.tif" in uavlai.check(tmp_path / "absent.shp", rgb=tmp_path / "my plots.tif").problems[1]


def test_patterns_are_expanded_as_in_extract(tmp_path):
    write_mosaic(tmp_path / "tile.tif", 0.5)
    report = uavlai.check(write_plots(tmp_path), rgb=tmp_path / "*.tif")
    assert report.ok and report.files["plots_covered"].tolist()[1:] == [4]


def test_a_far_tile_is_no_problem_beside_one_that_covers_plots(tmp_path):
    plots = write_plots(tmp_path)
    write_mosaic(tmp_path / "west.tif", 0.5, width_m=6)
    write_mosaic(tmp_path / "far.tif", 0.5, west=501000)
    (tmp_path / "bad.tif").write_text("no image")
    report = uavlai.check(plots, rgb=[tmp_path / "far.tif", tmp_path / "west.tif"])
    assert report.ok and report.files["plots_covered"].tolist()[1:] == [0, 2]
    assert any("2 of 4 plots" in warning for warning in report.warnings)
    assert len(uavlai.check(plots, rgb=sorted(tmp_path.glob("*.tif"))).problems) == 1
    assert "no plot touches" in uavlai.check(plots, rgb=tmp_path / "far.tif").problems[0]


@pytest.mark.parametrize(("buffer", "warned"), [(0.5, False), (0.8, True)])
def test_overlapping_plots_are_warned_of(tmp_path, buffer, warned):
    report = uavlai.check(write_plots(tmp_path), buffer=buffer)
    assert any("10 with 2" in warning for warning in report.warnings) == warned


def test_a_season_is_checked_whole_and_nothing_is_written(run, tmp_path):
    mosaic_season(tmp_path)
    assert run("check", "season.toml").exit_code == 0
    (tmp_path / "lai.csv").write_text(f"plot,date,lai\n7,{DATES[0]},1\n99,{DATES[0]},2\n")
    (tmp_path / "2.tif").write_text("no image")
    flights = {
        DATES[0]: 'rgb = "0.tif"\ncub = "x"',
        DATES[1]: 'rgb = ["0.tif", "9*.tif"]',
        DATES[2]: 'rgb = "2.tif"',
    }
    write_season(
        tmp_path, flights, 'truth = "lai.csv"\n[traits]\ncolumns = "rgb_covr"\nradiation = "sun.csv"'
    )
    before = set(tmp_path.iterdir())
    outcome = run("check", "season.toml")
    assert outcome.exit_code == 2 and "5 problems" in outcome.stderr
    for cause in ("'cub'", "9*.tif", f"{DATES[2]} rgb", "Did you mean 'rgb_cover'", "sun.csv"):
        assert cause in outcome.stderr
    assert "several dates" in outcome.stderr and "no such plot" in outcome.stderr
    assert set(tmp_path.iterdir()) == before
