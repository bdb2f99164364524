"""What the run promises a sensor: files opened once, and in a season what the other flights show."""

from dataclasses import replace

import geopandas as gpd
import pandas as pd
import pytest
import shapely

import uavlai

PLOTS = gpd.GeoDataFrame({"plot_id": ["a"]}, geometry=[shapely.box(5e5, 4e6, 5e5 + 2, 4e6 + 2)], crs=32616)


@pytest.fixture
def ruler(monkeypatch, tmp_path):
    """A sensor whose file holds a level. It reports the level above the lowest that it knows of."""
    monkeypatch.chdir(tmp_path)
    steps = []

    def open_level(paths, plots, settings, job):
        steps.append(f"open {paths[0].stem}")
        return float(paths[0].read_text())

    def measure(level, plots, settings, job):
        steps.append(f"measure {job.day[-1:]}")
        lowest = min((survey.table["level"][0] for survey in job.known), default=level)
        return uavlai.Measurement(pd.DataFrame({"ruler_height": [level - lowest]}))

    sensor = uavlai.Sensor(
        "ruler",
        measure,
        open=open_level,
        inspect=lambda *_: [],
        survey=lambda level, *_: pd.DataFrame({"level": [level]}),
    )
    installed = {"sensor": sensor, "steps": steps}
    monkeypatch.setattr("uavlai.sensors.registry.load_sensor", lambda name: installed["sensor"])
    monkeypatch.setattr("uavlai.workflows.season.run.sensor_names", lambda: ["ruler"])
    return installed


def fly(folder, levels):
    for day, level in enumerate(levels, 1):
        (folder / f"{day}.txt").write_text(str(level))
    flights = [{"date": f"2024-06-0{day}", "ruler": f"{day}.txt"} for day in range(1, len(levels) + 1)]
    return uavlai.season({"plots": PLOTS, "flights": flights}, "season.gpkg").table["ruler_height"].tolist()


def test_one_flight_opens_its_files_once(ruler, tmp_path):
    (tmp_path / "1.txt").write_text("5")
    assert uavlai.extract(PLOTS, sensors={"ruler": "1.txt"}).table["ruler_height"].tolist() == [0]
    assert ruler["steps"] == ["open 1", "measure "]


def test_a_new_flight_corrects_the_earlier_ones(ruler, tmp_path):
    assert fly(tmp_path, [5, 7]) == [0, 2]
    assert [step for step in ruler["steps"] if step.startswith("measure")] == ["measure 1", "measure 2"]
    assert fly(tmp_path, [5, 7, 4]) == [1, 3, 0]


def test_only_flights_that_rely_on_a_new_survey_are_measured_again(ruler, tmp_path):
    ruler["sensor"] = replace(
        ruler["sensor"], relies_on=lambda day, known: [s for s in known if s.day <= day]
    )
    fly(tmp_path, [5, 7])
    ruler["steps"].clear()
    assert fly(tmp_path, [5, 7, 4]) == [0, 2, 0]
    assert [step for step in ruler["steps"] if step.startswith("measure")] == ["measure 3"]
