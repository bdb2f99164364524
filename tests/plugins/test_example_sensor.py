import ast
import re
import tomllib
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely

import uavlai
from uavlai.sensors.source import Source

PACKAGE = Path(__file__).parents[2] / "plugins" / "example-sensor"
EAST, NORTH = 297_000, 4_888_000


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    """Put the package on the path with the metadata that an installer would write from its pyproject.toml."""
    project = tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"]
    metadata = tmp_path / "site" / "uavlai_thermal-0.1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    ((group, entries),) = project["entry-points"].items()
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(metadata.parent)
    monkeypatch.syspath_prepend(PACKAGE)


def write_scene(folder, zero=0.0, east=EAST):
    """Stripes of 20 and 30 degrees under a whole plot and half a plot. A third plot lies outside."""
    boxes = [shapely.box(EAST + x, NORTH, EAST + x + 2, NORTH + 2) for x in (0, 3, 9)]
    plots = gpd.GeoDataFrame({"plot_id": ["whole", "half", "off"]}, geometry=boxes, crs=32616)
    plots.to_crs(4326).to_file(folder / "plots.geojson")
    grid = {"width": 40, "height": 20, "transform": rasterio.Affine(0.1, 0, east, 0, -0.1, NORTH + 2)}
    with rasterio.open(
        folder / "thermal.tif", "w", count=1, dtype="float32", crs="EPSG:32616", **grid
    ) as file:
        file.write(np.tile([20, 30], (20, 20)) + zero, 1)


def test_the_command_finds_the_sensor_and_keeps_every_plot(run, tmp_path):
    write_scene(tmp_path)
    result = run("extract", "--plots", "plots.geojson", "--sensor", "thermal=thermal.tif")
    assert result.exit_code == 0, result.output
    table = gpd.read_file("features.gpkg", layer="features")
    np.testing.assert_allclose(table.thermal_mean, [25, 25, np.nan])
    np.testing.assert_allclose(table.thermal_p10, [20, 20, np.nan])
    np.testing.assert_allclose(table.qc_thermal_coverage, [1, 0.5, 0], atol=0.001)
    assert list(table.qc_flags.fillna("")) == ["", "thermal_partial_coverage", "thermal_no_data"]


@pytest.mark.parametrize(
    ("scene", "file", "cause"),
    [
        ({"zero": 273.15}, "thermal.tif", "Celsius"),
        ({"east": EAST + 500}, "thermal.tif", "no plot touches"),
        ({}, "missing.tif", "no such file"),
        ({}, "plots.geojson", "GeoTIFF"),
    ],
)
def test_a_bad_file_ends_with_one_message(run, tmp_path, scene, file, cause):
    write_scene(tmp_path, **scene)
    result = run("extract", "--plots", "plots.geojson", "--sensor", f"thermal={file}")
    assert result.exit_code == 2
    assert file in result.stderr and cause in result.stderr
    assert not Path("features.gpkg").exists()


def test_the_example_imports_only_public_names():
    imports = ast.walk(ast.parse((PACKAGE / "uavlai_thermal.py").read_bytes()))
    ours = [node for node in imports if isinstance(node, ast.ImportFrom) and "uavlai" in node.module]
    assert [node.module for node in ours] == ["uavlai"]
    assert {name.name for name in ours[0].names} <= set(uavlai.__all__)


def test_its_setting_works_wherever_ours_do(run, tmp_path):
    write_scene(tmp_path)
    files = {"plots": "plots.geojson", "sensors": {"thermal": "thermal.tif"}}
    Path("own.toml").write_text("thermal_offset = 2")
    assert uavlai.extract(**files).run["settings"]["thermal_offset"] == 0
    assert uavlai.extract(**files, thermal_offset=1).table.thermal_mean[0] == 26
    assert uavlai.extract(**files, config="own.toml").table.thermal_mean[0] == 27
    words = ["extract", "--plots", "plots.geojson", "--sensor", "thermal=thermal.tif", "--set"]
    assert "from -20 to 20" in run(*words, "thermal_offset=99").stderr
    assert "Did you mean 'thermal_offset'" in run(*words, "thermal_ofset=3").stderr
    assert run(*words, "thermal_offset=3").exit_code == 0
    saved = uavlai.load("features.gpkg")
    assert saved.table.thermal_mean[0] == 28
    assert "corrected by +3 °C" in saved.run["methods_text"]["thermal"]
    flights = [
        {"date": "2024-06-01", "thermal": "thermal.tif"},
        {"date": "2024-06-02", "thermal": "thermal.tif", "thermal_offset": -1},
    ]
    season = uavlai.season({"plots": "plots.geojson", "thermal_offset": 4, "flights": flights})
    assert season.table.thermal_mean[[0, 3]].tolist() == [29, 24]
    said = season.run["methods_text"]["thermal"]
    assert re.fullmatch(r"On 2024-06-01: .* by \+4 °C. On 2024-06-02: .* by -1 °C.", said)


def test_a_flights_own_setting_that_redefines_columns_travels_with_its_rows(tmp_path, monkeypatch):
    from uavlai_thermal import SENSOR

    redefining = {"thermal_offset": uavlai.Setting(0.0, per_flight=True)}
    monkeypatch.setattr("uavlai_thermal.SENSOR", replace(SENSOR, settings=redefining))
    monkeypatch.chdir(tmp_path)
    write_scene(tmp_path)
    flights = [{"date": f"2024-06-0{day}", "thermal": "thermal.tif"} for day in (1, 2)]
    flights[1]["thermal_offset"] = 2
    records = uavlai.season({"plots": "plots.geojson", "flights": flights}).flat()["qc_made_with"]
    assert records.str.contains("thermal_offset=2").tolist() == [False] * 3 + [True] * 3


def write_leaves_and_soil(thermal_east_m=0):
    """Leaves at 20 degrees lie west of x = 1 m, and soil at 40 degrees east of it."""
    write_scene(Path(), east=EAST + thermal_east_m)
    with rasterio.open("thermal.tif", "r+") as file:
        file.write(np.tile(np.repeat([20, 40], [10, 30]), (20, 1)), 1)
    image = np.empty((3, 100, 200), np.uint8)
    image[:, :, :50], image[:, :, 50:] = np.array([[50, 140, 40], [150, 120, 90]])[:, :, None, None]
    grid = {"width": 200, "height": 100, "transform": rasterio.Affine(0.02, 0, EAST, 0, -0.02, NORTH + 2)}
    with rasterio.open("rgb.tif", "w", count=3, dtype="uint8", crs="EPSG:32616", **grid) as file:
        file.write(image)


def test_the_plant_mask_follows_a_shift_between_the_two_sensors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_leaves_and_soil(thermal_east_m=-0.5)
    plots, settings = gpd.read_file("plots.geojson"), uavlai.Settings()
    rgb, thermal = (Source(name, [Path(f"{name}.tif")], plots, settings) for name in ("rgb", "thermal"))
    rgb.measured = rgb.measure()
    assert thermal.moved((-0.5, 0)).measure(found={"rgb": rgb}).table.thermal_canopy[0] == 20


def test_it_uses_the_plant_mask_of_the_same_flight(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_leaves_and_soil()
    flight = uavlai.extract("plots.geojson", sensors={"thermal": "thermal.tif"}, rgb="rgb.tif")
    flights = [{"date": "2024-06-01", "thermal": "thermal.tif", "rgb": "rgb.tif"}]
    for result in (flight, uavlai.season({"plots": "plots.geojson", "flights": flights})):
        np.testing.assert_allclose(result.table.thermal_canopy, [20, np.nan, np.nan])
        assert result.table.thermal_mean[0] == 30


def test_a_plugins_mask_is_shown_like_ours(tmp_path, monkeypatch):
    """With a preview added to the example, the stripes of 20 degrees are plants."""
    from uavlai_thermal import SENSOR

    def cool(pixels, settings, measured):
        return lambda piece: (piece.values.repeat(3, axis=-1), piece.inside & (piece.values[..., 0] < 25))

    preview = uavlai.PixelPreview(cool, "Pixels under 25 degrees are leaves.")
    monkeypatch.setattr("uavlai_thermal.SENSOR", replace(SENSOR, preview=preview))
    monkeypatch.chdir(tmp_path)
    write_scene(tmp_path)
    saved = uavlai.extract("plots.geojson", sensors={"thermal": "thermal.tif"}).save("features.gpkg")
    plain, veiled = (image.get_array() for image in uavlai.figures.masks(saved, "whole").axes[0].images)
    height, width = plain.shape[:2]
    middle = np.s_[height // 4 : -height // 4, width // 4 : -width // 4]
    warm = plain[middle][..., 0] > plain[middle][..., 0].mean()
    assert ((veiled != plain)[middle].any(axis=-1) == warm).all()
    page = uavlai.report(saved)
    assert page.notes == [] and preview.caption in page.html and "thermal mosaics" in page.html
