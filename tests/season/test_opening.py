"""A season opens each flight's files once, and holds none of them between its steps."""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from season_files import DATES

import uavlai
from uavlai.installed import load_sensor
from uavlai.simulation import Field, Flight, write_flight

SENSORS = ("rgb", "cube", "las", "dsm")


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    folder, field = tmp_path_factory.mktemp("flights"), Field(plots=4, columns=2, plot_length=3, margin=2)
    field.outlines().to_file(folder / "plots.gpkg")
    flights = []
    for seed, day in enumerate(DATES[:3]):
        flight = Flight(rgb_pixel=0.04, cube_pixel=0.08, bands=8, density=150, seed=seed)
        files = write_flight(field, flight, folder / day, sensors=SENSORS)
        flights.append({"date": day, **{name: files[name] for name in SENSORS}})
    return {"plots": folder / "plots.gpkg", "flights": flights}


@pytest.fixture
def openings(monkeypatch):
    counts = Counter()

    def counting(name):
        sensor = load_sensor(name)

        def open_files(paths, plots, settings, job):
            counts[job.day, name] += 1
            return sensor.open(paths, plots, settings, job)

        return replace(sensor, open=open_files)

    monkeypatch.setattr("uavlai.sensors.source.find_sensor", counting)
    return counts


def test_checking_locating_surveying_and_measuring_share_one_opening(plan, openings):
    assert not uavlai.season(plan).failures
    assert openings == {(day, name): 1 for day in DATES[:3] for name in SENSORS}


def test_moved_plots_are_placed_once_more(plan, openings):
    first, second, _ = plan["flights"]
    uavlai.season(plan | {"flights": [first, second | {"shift": [0.2, 0]}]})
    assert openings == {(day, name): count for count, day in enumerate(DATES[:2], 1) for name in SENSORS}


@pytest.mark.skipif(sys.platform != "linux", reason="Needs Linux's list of open files")
def test_no_file_stays_open_while_other_flights_are_worked_on(plan):
    held = {}

    def look(stage, done):
        if stage not in held:
            files = [link.resolve() for link in Path("/proc/self/fd").iterdir()]
            held[stage] = [file for file in files if file.is_relative_to(plan["plots"].parent)]

    uavlai.season(plan, progress=look)
    assert f"Measuring {DATES[2]} las" in held
    assert not any(held.values())
