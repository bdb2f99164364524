"""A season is kept up to date: nothing stale, nothing redone, nothing lost."""

import os
import shutil
import sqlite3
from contextlib import closing

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
from season_files import DATES, assert_same, gauge_season, newly_measured, write_plots, write_season

import uavlai
from uavlai.workflows.season.cache import open_cache
from uavlai.workflows.season.run import IncompleteSeason

pytestmark = pytest.mark.usefixtures("gauge")


def values(result):
    return result.table.groupby("date")["gauge_value"].mean().round(6).tolist()


@pytest.fixture
def update(tmp_path):
    """Run a three-flight season once; calling this runs it again."""
    uavlai.season(gauge_season(tmp_path), tmp_path / "season.gpkg")
    assert newly_measured(tmp_path) == ["0.txt", "1.txt", "2.txt"]
    return lambda: uavlai.season(tmp_path / "season.toml", tmp_path / "season.gpkg")


def test_rows_go_by_date_then_in_the_plots_order_and_a_rerun_measures_nothing(tmp_path, update):
    before = uavlai.load(tmp_path / "season.gpkg")
    result = update()
    assert newly_measured(tmp_path) == []
    assert result.table["plot_id"].tolist() == ["10", "2", "007", "1"] * 3
    assert values(result) == [4, 8, 12]
    assert_same(before, uavlai.load(tmp_path / "season.gpkg"))


def test_only_an_added_flight_is_measured_and_a_removed_one_goes(tmp_path, update):
    (tmp_path / "new.txt").write_text("9")
    write_season(tmp_path, {DATES[3]: 'gauge = "new.txt"', DATES[0]: 'gauge = "0.txt"'})
    update()
    assert newly_measured(tmp_path) == ["new.txt"]
    assert values(uavlai.load(tmp_path / "season.gpkg")) == [4, 36]
    # One for each flight, a shift, and the receipt of the result.
    assert len(list((tmp_path / "season.gpkg.cache").glob("*.zip"))) <= 4


@pytest.mark.parametrize("name", ["season.gpkg", "season.csv"])
def test_a_result_that_would_not_change_is_not_written_again(tmp_path, name):
    file, output, written = gauge_season(tmp_path), tmp_path / name, []
    for attributes in ({}, {}, {}, {"variety": list("ABAB")}):
        write_plots(tmp_path, **attributes)
        uavlai.season(file, output)
        written.append((output.stat().st_ino, output.stat().st_mtime_ns))
    assert written[0] == written[1] == written[2] != written[3]


@pytest.mark.parametrize("size", [1, 40_000_000])
def test_a_file_changed_at_the_same_size_and_time_is_measured_again(tmp_path, update, size):
    file = tmp_path / "1.txt"
    file.write_text("2".rjust(size // 7).ljust(size))
    update()
    before = file.stat()
    file.write_text("5".rjust(size // 7).ljust(size))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    newly_measured(tmp_path)
    assert values(update()) == [4, 20, 12]
    assert newly_measured(tmp_path) == ["1.txt"]


def test_a_setting_redoes_only_the_sensors_that_it_bears_on(tmp_path, update):
    gauge_season(tmp_path, top="[settings]\nextinction = 0.7\nworkers = 1")
    update()
    assert newly_measured(tmp_path) == []
    gauge_season(tmp_path, top="[settings]\nbuffer = -0.5")
    assert values(update()) == [1, 2, 3]


def test_new_attributes_need_no_measuring_but_new_polygons_do(tmp_path, update):
    plots = write_plots(tmp_path, cultivar=list("abab"))
    assert update().table["cultivar"].tolist() == list("abab") * 3
    assert newly_measured(tmp_path) == []
    plots.set_geometry(plots.scale(0.5, 1)).to_file(tmp_path / "plots.geojson")
    assert values(update()) == [2, 4, 6]


def test_a_changed_terrain_or_program_is_measured_again(tmp_path, update, monkeypatch):
    gauge_season(tmp_path, top='dtm = "terrain.tif"')
    for content in ("one", "two"):
        (tmp_path / "terrain.tif").write_text(content)
        update()
        assert len(newly_measured(tmp_path)) == 3
    monkeypatch.setattr("uavlai.workflows.season.flights.program_digest", lambda: "next release")
    update()
    assert len(newly_measured(tmp_path)) == 3


def test_a_moved_project_is_still_up_to_date(tmp_path_factory, tmp_path, update):
    moved = shutil.copytree(tmp_path, tmp_path_factory.mktemp("other") / "Feld ü [1]")
    assert values(uavlai.season(moved / "season.toml", moved / "season.gpkg")) == [4, 8, 12]
    assert newly_measured(moved) == []


def test_a_damaged_cache_is_made_anew(tmp_path, update):
    for rank, entry in enumerate((tmp_path / "season.gpkg.cache").glob("*.zip")):
        content = bytearray(entry.read_bytes())
        content[60] ^= 1
        entry.write_bytes(content if rank % 2 else content[:100])
    assert values(update()) == [4, 8, 12]
    assert len(newly_measured(tmp_path)) == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [("bad", "is bad"), ("crash", "ValueError"), ("growing", "changed while")],
)
def test_a_damaged_flight_is_reported_and_keeps_its_values_until_they_are_given_up(
    tmp_path, update, run, content, cause
):
    (tmp_path / "1.txt").write_text(content)
    outcome = run("season", "season.toml")
    assert outcome.exit_code == 2
    assert f"{DATES[1]} gauge" in outcome.stderr and cause in outcome.stderr
    saved = uavlai.load("season.gpkg")
    assert values(saved) == [4, 8, 12]
    assert saved.flights["status"].tolist() == ["ok", "kept", "ok"]

    (tmp_path / "1.txt").write_text(content)
    assert run("season", "season.toml", "--overwrite").exit_code == 2
    saved = uavlai.load("season.gpkg")
    assert values(saved) == [4, 12]
    assert saved.flights["status"].tolist() == ["ok", "failed", "ok"]

    newly_measured(tmp_path)
    (tmp_path / "1.txt").write_text("2")
    assert run("season", "season.toml").exit_code == 0
    assert values(uavlai.load("season.gpkg")) == [4, 8, 12]
    assert newly_measured(tmp_path) == []


def test_when_every_flight_fails_the_earlier_result_stays(tmp_path, update):
    before = (tmp_path / "season.gpkg").read_bytes()
    gauge_season(tmp_path, ["bad"] * 3)
    with pytest.raises(uavlai.InputError, match="No flight could be measured"):
        update()
    assert (tmp_path / "season.gpkg").read_bytes() == before


def test_a_flight_that_was_never_there_fails_alone(tmp_path, update):
    write_season(tmp_path, {DATES[0]: 'gauge = "0.txt"', DATES[3]: 'gauge = "typo.txt"'})
    with pytest.warns(IncompleteSeason, match="no such file"):
        assert values(update()) == [4]


def test_the_users_layers_and_columns_outlast_failed_flights_and_removed_plots(tmp_path, update):
    output, traits = tmp_path / "season.gpkg", '[traits]\ncolumns = ["gauge_value"]'
    gauge_season(tmp_path, top=traits)
    update()
    gpd.read_file(tmp_path / "plots.geojson").to_file(output, layer="my notes")
    gpd.read_file(output, layer="features").assign(score=range(12)).to_file(output, layer="features")
    gpd.read_file(output, layer="traits").assign(keep=list("abcd")).to_file(output, layer="traits")
    layers = set(pyogrio.list_layers(output)[:, 0])

    (tmp_path / "1.txt").write_text("bad")  # Two flights are too few for traits.
    write_plots(tmp_path)[1:].to_file(tmp_path / "plots.geojson")
    with pytest.warns(IncompleteSeason, match="is bad"):
        uavlai.season(tmp_path / "season.toml", output, overwrite=True)
    assert uavlai.load(output).table["score"].tolist() == [1, 2, 3, 9, 10, 11]
    assert pyogrio.read_dataframe(output, layer="features_set_aside")["score"].tolist() == [0, 4, 5, 6, 7, 8]
    assert "traits" not in pyogrio.list_layers(output)[:, 0]

    gauge_season(tmp_path, top=traits)
    update()
    saved = uavlai.load(output)
    assert saved.table["score"].tolist() == list(range(12)) and saved.table["score"].dtype.kind == "i"
    assert saved.layers["traits"]["keep"].tolist() == list("abcd")
    assert set(pyogrio.list_layers(output)[:, 0]) == layers


@pytest.mark.parametrize("recorded", [True, False])
def test_the_users_columns_survive_under_any_name(tmp_path, recorded):
    file, output = gauge_season(tmp_path, top='[traits]\ncolumns = ["gauge_value"]'), tmp_path / "season.gpkg"
    uavlai.season(file, output)
    added = {
        "traits": ["date", "gauge_value", "geometry", 'a "b"', "status"],
        "features": ["gauge_value_auc", "sensor", "geometry"],
        "flights": ["plot_id", "remark"],
    }
    with closing(sqlite3.connect(output)) as database, database:
        database.create_function("ST_IsEmpty", 1, bool)
        for bound in ("MinX", "MaxX", "MinY", "MaxY"):  # For the triggers of the spatial index.
            database.create_function(f"ST_{bound}", 1, len)
        for layer, names in added.items():
            for name in names:
                field = '"{}"'.format(name.replace('"', '""'))
                database.execute(f"ALTER TABLE {layer} ADD COLUMN {field} TEXT")
                database.execute(f"UPDATE {layer} SET {field} = ?", (f"my {name}",))
        database.execute("ALTER TABLE traits ADD COLUMN lifted DATE DEFAULT '2025-09-01'")
        if not recorded:  # As version 0.1 left it.
            database.execute("UPDATE run SET value = json_remove(value, '$.fields') WHERE key = 'season'")
    (tmp_path / "0.txt").unlink()
    for _ in range(2):
        with pytest.warns(IncompleteSeason):
            uavlai.season(file, output)
        saved = uavlai.load(output)
        for layer, names in added.items():
            row = saved.layers.get(layer, saved.table).iloc[0].map(str)
            assert sorted(row[row.str.startswith("my ")]) == sorted(f"my {name}" for name in names)
    assert (saved.traits["lifted"] == "2025-09-01").all()
    assert saved.dataset["gauge_value"].dims == ("plot_id", "date")


def test_a_column_added_in_python_survives(tmp_path, update):
    saved = uavlai.load(tmp_path / "season.gpkg")
    saved.table["score"] = range(12)
    saved.save(tmp_path / "season.gpkg", overwrite=True)
    update()
    assert uavlai.load(tmp_path / "season.gpkg").table["score"].tolist() == list(range(12))


def test_only_the_seasons_own_figure_is_drawn_again_unasked(tmp_path, run):
    gauge_season(tmp_path, top='[traits]\ncolumns = ["gauge_value"]')
    for options in (["--figure", "curves.svg"], [], ["--figure", "curves.svg"]):
        assert run("season", "season.toml", *options).exit_code == 0
    (tmp_path / "curves.svg").write_text("retouched")
    assert "--overwrite" in run("season", "season.toml", "--figure", "curves.svg").stderr
    assert (tmp_path / "curves.svg").read_text() == "retouched"


def test_no_other_file_is_replaced_unasked(tmp_path, update, run):
    uavlai.extract("plots.geojson", sensors={"gauge": "0.txt"}).save("flight.gpkg")
    gpd.read_file("plots.geojson").to_file("own.gpkg")
    (tmp_path / "own.csv").write_text("mine")
    # Another trial under the same flights.
    gpd.read_file("plots.geojson")[:2].to_file("other.geojson")
    (tmp_path / "other.toml").write_text(
        (tmp_path / "season.toml").read_text().replace("plots.geo", "other.geo")
    )
    for output in ("flight.gpkg", "own.gpkg", "own.csv", "season.gpkg"):
        before = (tmp_path / output).read_bytes()
        outcome = run("season", "other.toml", "-o", output)
        assert outcome.exit_code == 2 and "--overwrite" in outcome.stderr
        assert (tmp_path / output).read_bytes() == before
        assert run("season", "other.toml", "-o", output, "--overwrite").exit_code == 0
        assert run("season", "other.toml", "-o", output).exit_code == 0
    assert len(pd.read_csv("own.csv")) == 6
    with (tmp_path / "own.csv").open("a") as edited:
        edited.write("a remark\n")
    assert run("season", "other.toml", "-o", "own.csv").exit_code == 2


def test_an_input_is_never_replaced(tmp_path, run):
    (tmp_path / "lai.csv").write_text("plot,lai\n1,2\n")
    gauge_season(tmp_path, top='truth = "lai.csv"')
    assert "is an input" in run("season", "season.toml", "-o", "lai.csv", "--overwrite").stderr


def test_a_second_run_at_once_is_refused(tmp_path, update):
    with (
        open_cache(tmp_path / "season.gpkg"),
        pytest.raises(uavlai.OutputError, match="another run"),
    ):
        update()
    assert values(update()) == [4, 8, 12]


def test_without_an_output_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plots = write_plots(tmp_path)
    (tmp_path / "a.txt").write_text("2")
    result = uavlai.season({"plots": plots, "flights": [{"date": "2025-06-01", "gauge": tmp_path / "a.txt"}]})
    assert values(result) == [8]
    assert {file.name for file in tmp_path.iterdir()} == {"plots.geojson", "a.txt", "measured.log"}
