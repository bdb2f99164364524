from dataclasses import replace
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from matplotlib import colormaps
from matplotlib.figure import Figure
from report_files import HOSTILE

import uavlai
from uavlai.methods.canopy.plant_points import PLANT
from uavlai.outputs.classes import class_breaks
from uavlai.outputs.figures.maps import FieldPlan
from uavlai.outputs.geopackage.styles import vector_styles
from uavlai.simulation import Field, Flight, write_flight
from uavlai.workflows import figures
from uavlai.workflows.previews.flights import redraw
from uavlai.workflows.previews.masks import plot_pictures
from uavlai.workflows.previews.points import cross_sections
from uavlai.workflows.previews.reopen import reopen

EAST, NORTH = 500_000, 4_000_000


def test_every_public_figure_takes_an_object_or_its_file(trial):
    sources = {
        "predictions.gpkg": (
            trial.predictions,
            ["flags", "field_map", "masks", "cross_sections", "spectra", "season_curves"],
        ),
        "model.uavlai": (trial.model, ["held_out", "importance"]),
        "compare.json": (trial.comparison, ["comparison", "hold_outs"]),
        "bands.json": (trial.bands, ["bands"]),
    }
    assert sorted(name for _, names in sources.values() for name in names) == uavlai.figures.__all__
    for file, (source, names) in sources.items():
        assert isinstance(getattr(figures, names[0])(trial.folder / file), Figure)
        assert all(isinstance(getattr(figures, name)(source), Figure) for name in names)
    assert figures.season_curves(trial.predictions).axes[0].get_ylabel() == "Predicted LAI (m²/m²)"
    assert len(figures.field_map(trial.season, "lidar_pai_peak").axes[0].collections) == 2  # With its key.
    assert len(figures.field_map(trial.season, dates=["2024-06-10", "2024-07-10"]).axes[0].collections) == 4


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda t: figures.field_map(t.model), "cannot be drawn from a model"),
        (lambda t: figures.field_map(t.season, "yield"), "rgb_"),
        (lambda t: figures.field_map(t.season, dates="2020-01-01"), "2024-06-10"),
        (lambda t: figures.masks(t.season, plots="nowhere"), "no plot 'nowhere'"),
        (lambda t: figures.masks(t.season, plots=HOSTILE), "no rgb data on 2024-06-10 for plot"),
        (lambda t: figures.masks(t.season, date="2020-01-01"), "no rgb flight"),
        (lambda t: figures.cross_sections(t.season, sensor="dsm"), "one of: las"),
        (lambda t: figures.comparison(t.comparison, "bands"), "one of: sensors"),
        (lambda t: figures.bands(t.bands, "pie"), "importance"),
    ],
)
def test_wrong_requests_name_the_choices(trial, draw, message):
    with pytest.raises(uavlai.InputError, match=message):
        draw(trial)


def squares(wests, crs=32616):
    shapes = [shapely.box(EAST + west, NORTH, EAST + west + 2, NORTH + 2) for west in wests]
    table = pd.DataFrame({"plot_id": [f"p{rank}" for rank in range(len(wests))], "date": pd.NaT})
    return gpd.GeoDataFrame(table, geometry=shapes, crs=32616).to_crs(crs)


def test_each_plot_has_its_own_colour_on_the_map():
    table = squares([6, 0, 3, 9, 12], crs=4326).assign(height=[7.0, 0.0, np.nan, 3.5, 1.0])
    table.loc[4, "geometry"] = None
    plots = figures.field_map(uavlai.Features(table), "height").axes[0].collections[-1]
    wests = [path.vertices[:, 0].min() for path in plots.get_paths()]
    assert wests == pytest.approx([6, 0, 3, 9], abs=0.01)
    viridis = colormaps["viridis"]
    expected = [viridis(1.0), viridis(0.0), (0.85, 0.85, 0.85, 1), viridis(0.5)]
    assert plots.get_facecolors() == pytest.approx(np.array(expected), abs=0.01)


def test_distant_fields_are_drawn_near_each_other():
    plan = FieldPlan.of(squares([0, 3, 9000, 9003]))
    wests = [path.vertices[:, 0].min() for path in plan.paths.values()]
    assert plan.squeezed and wests == [0, 3, 9, 12]
    assert not FieldPlan.of(squares([0, 3, 20])).squeezed


def test_the_mask_lies_where_the_run_measured(tmp_path):
    """Green lies east of x = 5 m. A plot from 2 to 6 m, shrunk by 0.5 m and moved by 1 m, is half green."""
    image = np.empty((3, 120, 200), np.uint8)
    image[:, :, :100], image[:, :, 100:] = np.array([[150, 120, 90], [50, 140, 40]])[:, :, None, None]
    grid = {"width": 200, "height": 120, "transform": rasterio.Affine(0.05, 0, EAST, 0, -0.05, NORTH + 4)}
    with rasterio.open(tmp_path / "rgb.tif", "w", count=3, dtype="uint8", crs="EPSG:32616", **grid) as file:
        file.write(image)
    plots = gpd.GeoDataFrame(
        {"plot_id": ["a"]}, geometry=[shapely.box(EAST + 2, NORTH, EAST + 6, NORTH + 2)], crs=32616
    )
    flight = {"date": "2024-06-01", "rgb": tmp_path / "rgb.tif", "shift": [1, 0]}
    season = uavlai.season({"plots": plots.to_crs(4326), "buffer": -0.5, "flights": [flight]})
    (picture,), problems = redraw(season, "rgb", plot_pictures, 1, None, None)
    assert problems == [] and picture.remark == "Cover 0.50"
    assert np.ptp(picture.rings[0], axis=0) == pytest.approx([3, 1], abs=0.01)
    columns = np.flatnonzero(picture.background.any(axis=0)) * picture.size_m[0] / picture.background.shape[1]
    assert columns[[0, -1]] - picture.rings[0][:, 0].min() == pytest.approx([0, 1.5], abs=0.06)


def test_the_doubtful_plot_has_the_rare_flag_and_the_typical_one_the_median_cover(trial):
    rows = trial.season.table.iloc[:7]
    flags = ["rgb_common"] * 7
    flags[1] += ";rgb_rare"
    table = rows.assign(rgb_cover=[0.1, 0.5, 0.45, 0.52, 0.4, 0.6, 0.99], qc_flags=flags)
    chosen, _ = redraw(
        replace(trial.season, table=table), "rgb", lambda flight, titles: [titles], 9, None, "2024-06-10"
    )
    roles = [(plot, title.partition(":")[0]) for plot, title in chosen[0].items()]
    assert roles == [(3, "Typical"), (1, "Flagged"), (2, "Typical"), (6, "Least typical")]


@pytest.mark.parametrize(("sensor", "terrain"), [("las", False), ("dsm", True), ("dsm", False)])
def test_cross_sections_cut_across_the_ridges(tmp_path, sensor, terrain):
    field = Field(plots=4, columns=2, plot_length=5, lai=1.5, height=0.5, ridge=0.18, slope=0, crooked=0)
    files = write_flight(field, Flight(), tmp_path, sensors=[sensor, *["dtm"] * terrain])
    features = uavlai.extract(**files)
    (section,), problems = redraw(features, sensor, cross_sections, 1, [features.table["plot_id"][2]], None)
    assert problems == [] and "across" in section.remark
    assert section.h95 == features.table[f"{sensor.replace('las', 'lidar')}_h95"][2]
    assert 2.5 < np.ptp(section.distance) < 3.7
    if sensor == "las" or terrain:
        assert np.ptp(np.percentile(section.z - section.height, [2, 98])) == pytest.approx(0.18, abs=0.05)


def test_each_date_has_its_own_classes_unless_asked():
    """LAI runs from 0.2 to 1.2 in June, and from 3 to 6 in July."""
    june, july = (
        squares(range(0, 96, 3)).assign(date=pd.Timestamp(day)) for day in ("2024-06-10", "2024-07-10")
    )
    table = pd.concat([june.assign(lai=np.linspace(0.2, 1.2, 32)), july.assign(lai=np.linspace(3, 6, 32))])

    def colours(scale):
        plots = figures.field_map(uavlai.Features(table), "lai", scale=scale).axes[0].collections[1]
        return len(np.unique(plots.get_facecolors(), axis=0))

    assert (colours("date"), colours("season")) == (5, 2)


@pytest.mark.parametrize(
    ("values", "unit", "season", "breaks"),
    [
        ([3.064, 3.066, 3.068], "", None, [2.95, 3, 3.05, 3.1, 3.15, 3.2]),
        ([0, 0.0004, 0.001], "fraction", None, [0, 0.01, 0.02, 0.03, 0.04, 0.05]),
        ([0.997, 1], "fraction", None, [0.95, 0.96, 0.97, 0.98, 0.99, 1]),
        ([0.01, 0.02], "", [0.01, 0.02, 5, 5], [0, 0.05, 0.1, 0.15, 0.2, 0.25]),
    ],
)
def test_trivial_differences_share_a_class(values, unit, season, breaks):
    assert class_breaks(np.array(values), unit, season and np.array(season)).tolist() == breaks


def test_a_season_flight_is_cut_on_the_terrain_that_it_was_measured_on(tmp_path):
    """A surface model of a closed crop hides the ridges that the first flight saw."""
    flights = []
    for day, lai, height in (("2024-06-01", 0, 0.1), ("2024-07-01", 5, 0.5)):
        (tmp_path / day).mkdir()
        field = Field(plots=4, columns=2, plot_length=3, lai=lai, height=height, ridge=0.18)
        files = write_flight(field, Flight(), tmp_path / day, sensors=["dsm"])
        flights.append({"date": day, "dsm": files["dsm"], "shift": [0, 0]})
    season = uavlai.season({"plots": files["plots"], "flights": flights}, tmp_path / "season.gpkg")

    def check(result):
        flight = reopen(result, "dsm", "2024-07-01")
        assert [survey.day for survey in flight.job.known] == ["2024-06-01", "2024-07-01"]
        (cloud,) = flight.clouds([1])
        h95 = np.percentile(cloud.height[cloud.kind == PLANT], 95)
        assert h95 == pytest.approx(flight.measured.table["dsm_h95"][1], abs=0.002)

    check(season)
    flights[0]["dsm"].unlink()  # The season's cache still has its survey.
    check(uavlai.load(tmp_path / "season.gpkg"))


def test_qgis_gets_a_style_with_each_dates_own_classes(trial):
    (style,) = (own for own in vector_styles(trial.predictions) if own.name == "2024-06-10")
    ranges = ElementTree.fromstring(style.qml).findall(".//range")
    assert len(ranges) >= 5 and float(ranges[-1].get("upper")) < trial.predictions.table["lai_pred"].median()
