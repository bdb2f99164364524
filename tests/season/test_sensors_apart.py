"""Cubes, clouds, surface models and maps that lie apart from the mosaic of their own flight."""

from dataclasses import replace

import numpy as np
import pytest
import rasterio
from season_files import DATES

import uavlai
from uavlai.sensors.location import Location
from uavlai.simulation import Field, Flight, write_flight

FIELD = Field(plots=12, columns=4, plot_length=4, margin=2, lai=(1, 2.5), height=0.45, seed=11)
APART = (0.3, -0.2)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """One crop flown twice, the second time misplaced. Leaves and shade are cool in its thermal map."""
    flight, both = Flight(rgb_pixel=0.04, bands=8, density=200), []
    for own in (flight, replace(flight, shift=APART, seed=1)):
        folder = tmp_path_factory.mktemp("flight")
        both.append(dict(write_flight(FIELD, own, folder, sensors=("rgb", "cube", "dsm", "las"))))
        with rasterio.open(both[-1]["rgb"]) as colour:
            (red, green, _), profile = colour.read((1, 2, 3)).astype("float32"), colour.profile
        profile |= {"count": 1, "dtype": "float32", "photometric": "minisblack", "nodata": None}
        with rasterio.open(folder / "heat.tif", "w", **profile) as heat:
            heat.write(20 + red / 10 - 5 * (green > red), 1)
        both[-1]["raster"] = {"heat": folder / "heat.tif"}
    return both


def measured(*flights, plots=None, **top):
    """How far the plots were moved for each date's last sensor, and the prefix of that date's flag."""
    dated = [{"date": date, **flight} for date, flight in zip(DATES, flights, strict=False)]
    result = uavlai.season({"plots": FIELD.outlines() if plots is None else plots, "flights": dated, **top})
    last = result.flights.drop_duplicates("date", keep="last")
    moves = last[["shift_east_m", "shift_north_m"]].to_numpy() * last[["shift_applied"]].to_numpy()
    flags = result.table.drop_duplicates("date")["qc_flags"]
    return moves, flags.str.extract(r"(\w+)_shift_in_doubt", expand=False).fillna("").tolist()


@pytest.mark.parametrize("sensor", ["cube", "las", "dsm"])
def test_a_sensor_that_joins_the_season_late_is_placed_by_that_days_mosaic(files, sensor):
    placed, off = files
    later = [{"rgb": placed["rgb"], sensor: off[sensor]}, {"rgb": off["rgb"], sensor: placed[sensor]}]
    moves, flagged = measured({"rgb": placed["rgb"]}, *later)
    assert moves == pytest.approx(np.array([(0, 0), APART, (0, 0)]), abs=0.04) and not any(flagged)


def test_a_thermal_map_that_lies_apart_has_a_flag_of_its_own_as_shadows_may_be_the_cause(files):
    placed, _ = files
    moves, flagged = measured(*({"rgb": placed["rgb"], "raster": own["raster"]} for own in files))
    assert moves == pytest.approx(np.array([(0, 0), APART]), abs=0.04) and flagged == ["", "heat"]


def test_a_first_cloud_that_lies_off_its_mosaic_spoils_no_later_one(files):
    placed, off = files
    moves, flagged = measured(*({"rgb": placed["rgb"], "las": own["las"]} for own in (off, placed)))
    assert moves == pytest.approx(np.array([APART, (0, 0)]), abs=0.04) and not any(flagged)


def test_a_lone_cloud_that_matches_nothing_and_lies_beside_the_plots_is_flagged(files, monkeypatch):
    unmatched = Location(note="Unlike.", crop_m=APART)
    monkeypatch.setattr("uavlai.workflows.season.comparing.measure_shift", lambda *given: unmatched)
    assert measured({"rgb": files[0]["rgb"], "las": files[1]["las"]})[1] == ["lidar"]


def test_it_is_flagged_if_the_plots_or_the_terrain_may_be_the_clouds(files):
    placed, off = files
    flight, plots = {"rgb": placed["rgb"], "las": off["las"]}, FIELD.outlines()
    assert measured(flight, plots=plots.set_geometry(plots.translate(*APART)))[1] == ["flight"]
    assert measured(flight, dtm=off["dsm"])[1] == ["lidar"]
