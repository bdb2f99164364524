"""Small seasons whose answers are known: painted mosaics, and an outside sensor that reads a number."""

import os
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely

PLOTS = 4
DATES = ["2025-06-01", "2025-06-21", "2025-07-11", "2025-07-31", "2025-08-20"]
UAVLAI = [sys.executable, "-m", "uavlai"]

# Its file holds a number, or a word that says how to misbehave. It logs each measurement beside the file.
GAUGE = """
import os, time
import pandas as pd
from uavlai import Column, InputError, Measurement, Sensor

def measure(paths, plots, settings, job):
    file = paths[0]
    with (file.parent / "measured.log").open("a") as log:
        log.write(file.name + "\\n")
    if (stall := file.with_suffix(".stall")).exists():
        stall.unlink()
        file.with_suffix(".draft").write_text(str(os.getpid()))
        file.with_suffix(".draft").rename(file.with_suffix(".pid"))
        time.sleep(120)
    word = file.read_text().split()[0]
    if word == "bad":
        raise InputError(f"{file}: is bad. Mend it.")
    if word == "growing":
        file.write_text("1 and more")
        word = "0"
    table = pd.DataFrame({"gauge_value": float(word) * plots.area, "gauge_x": plots.centroid.x})
    return Measurement(table.assign(gauge_terrain_x=job.dtm_shift[0]), record={"word": word})

SENSOR = Sensor("gauge", measure, {"gauge_value": Column("Value", "kg")})

def survey(paths, plots, settings, job):
    return pd.DataFrame({"reading": [float(paths[0].read_text())], "bulk": [paths[0].read_bytes()]})

def relies_on(day, surveys):
    assert all(list(known.table) == ["reading"] for known in surveys)
    return surveys

def above_lowest(paths, plots, settings, job):
    lowest = min(float(known.table["bulk"][0]) for known in job.known)
    rise = survey(paths, plots, settings, job)["reading"][0] - lowest
    return Measurement(pd.DataFrame({"pole_rise": [rise] * len(plots), "pole_helped": len(job.found)}))

# It depends on the flight's gauge, and on the poles of all other flights.
POLE = Sensor("pole", above_lowest, survey=survey, relies_on=relies_on, uses=["gauge"])
"""


def install_gauge(folder, monkeypatch):
    """Register the sensors `gauge` and `pole`, for this process and for those that it starts."""
    info = folder / "gauge_sensor-1.0.dist-info"
    info.mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: gauge-sensor\nVersion: 1.0\n")
    entries = "[uavlai.sensors]\ngauge = gauge_sensor:SENSOR\npole = gauge_sensor:POLE\n"
    (info / "entry_points.txt").write_text(entries)
    (folder / "gauge_sensor.py").write_text(GAUGE)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep if "PYTHONPATH" in os.environ else None)


def write_plots(folder, **attributes):
    """Plots of 2 x 2 m side by side, named so that sorting would change their order."""
    shapes = [shapely.box(500001 + 3 * rank, 4500001, 500003 + 3 * rank, 4500003) for rank in range(PLOTS)]
    plots = gpd.GeoDataFrame({"plot_id": ["10", "2", "007", "1"], **attributes}, geometry=shapes, crs=32616)
    plots.to_file(folder / "plots.geojson")
    return plots


def write_mosaic(path, cover, width_m=14, west=500000):
    """Soil with a green band over this share of every plot."""
    pixels = np.empty((3, 200, width_m * 50), np.uint8)
    pixels[:] = np.reshape([150, 120, 90], (3, 1, 1))
    pixels[:, 50 : 50 + round(100 * cover)] = np.reshape([60, 140, 50], (3, 1, 1))
    transform = rasterio.Affine(0.02, 0, west, 0, -0.02, 4500004)
    with rasterio.open(path, "w", "GTiff", pixels.shape[2], 200, 3, "EPSG:32616", transform, "uint8") as file:
        file.write(pixels)


def write_season(folder, flights, top=""):
    """`flights` maps a date to the lines of its table."""
    tables = "".join(f"\n[[flights]]\ndate = {date}\n{lines}\n" for date, lines in flights.items())
    (folder / "season.toml").write_text(f'plots = "plots.geojson"\n{top}\n{tables}', encoding="utf-8")
    return folder / "season.toml"


def gauge_season(folder, values=(1, 2, 3), top=""):
    write_plots(folder)
    for rank, value in enumerate(values):
        (folder / f"{rank}.txt").write_text(str(value))
    return write_season(folder, {DATES[rank]: f'gauge = "{rank}.txt"' for rank in range(len(values))}, top)


def mosaic_season(folder, covers=(0.1, 0.5, 0.9), top=""):
    write_plots(folder)
    for rank, cover in enumerate(covers):
        write_mosaic(folder / f"{rank}.tif", cover)
    return write_season(folder, {DATES[rank]: f'rgb = "{rank}.tif"' for rank in range(len(covers))}, top)


def newly_measured(folder):
    """The gauge files that were measured since this was last asked."""
    log = Path(folder) / "measured.log"
    names = log.read_text().split() if log.exists() else []
    log.unlink(missing_ok=True)
    return names


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.table, other.table)
    assert list(one.layers) == list(other.layers)
    for name, layer in one.layers.items():
        pd.testing.assert_frame_equal(layer, other.layers[name])
