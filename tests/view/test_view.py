import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import geopandas as gpd
import laspy
import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import sampled_from
from matplotlib.image import imread

import uavlai
from uavlai.outputs.view.scene import terrain_mesh
from uavlai.simulation import Field, Flight, write_flight

FIELD = Field(plots=4, columns=2, rows=3, plot_length=3.0, lai=[0, 1.0, 2.0, 3.0], height=0.6)
needs_open3d = pytest.mark.skipif(not find_spec("open3d"), reason="Open3D is not installed")
needs_xvfb = pytest.mark.skipif(not shutil.which("xvfb-run"), reason="xvfb-run is not installed")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    flight = Flight(density=300, strays=0.002)
    return write_flight(FIELD, flight, tmp_path_factory.mktemp("flight"), ["las", "dsm", "dtm"])


@pytest.fixture
def inputs(files):
    return ["--plots", files["plots"], "--las", files["las"]]


def read_ply(path):
    header, body = path.read_bytes().split(b"end_header\n", 1)
    lines = [line.split() for line in header.decode("ascii").splitlines()]
    types = {"double": "<f8", "float": "<f4", "uchar": "u1"}
    points = np.frombuffer(body, [(line[2], types[line[1]]) for line in lines if line[0] == "property"])
    assert ["element", "vertex", str(len(points))] in lines
    return lines, points


def under_xvfb(code, *words):
    command = ["xvfb-run", "-a", sys.executable, "-c", code, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_ply_keeps_the_clouds_coordinates_without_open3d(run, files, inputs, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    assert run("view", *inputs, "--plot", "p3", "-o", "plot ü.ply").exit_code == 0
    lines, points = read_ply(tmp_path / "plot ü.ply")
    assert ["comment", "crs", "EPSG:32616"] in lines

    stored = laspy.read(files["las"]).xyz
    stored = stored[shapely.contains_xy(FIELD.outlines().geometry[2], *stored[:, :2].T)]
    written = np.column_stack([points[axis] for axis in "xyz"])
    assert set(map(tuple, written.round(6))) == set(map(tuple, stored.round(6)))
    true_height = points["z"] - FIELD.terrain(points["x"], points["y"])
    assert np.abs(points["height"] - true_height).mean() < 0.02
    assert (points["classification"][(true_height > 0.15) & (true_height < 0.6)] == 3).mean() > 0.99
    assert set(points["classification"][true_height < -0.3]) == {7}


@pytest.mark.parametrize("settings", [{}, {"buffer": -0.3, "plant_threshold": 0.2}, {"preset": "published"}])
def test_the_points_are_those_that_were_measured(files, tmp_path, settings):
    features = uavlai.extract(files["plots"], las=files["las"], **settings)
    row = features.table.iloc[2]
    direct = uavlai.view(files["plots"], "P3", las=files["las"], **settings).points
    plants = direct.query("classification == 3")
    assert len(plants) == row.lidar_plant_points
    assert plants.height.quantile(0.95) == pytest.approx(row.lidar_h95, abs=0.005)
    assert uavlai.view(features.save(tmp_path / "features.gpkg"), "P3").points.equals(direct)


def test_a_surface_model_on_a_bare_soil_terrain(files):
    sources = {"dsm": files["dsm"], "dtm": files["dtm"]}
    features = uavlai.extract(files["plots"], **sources)
    plot = uavlai.view(features, "P3")
    assert (plot.points.classification == 3).mean() == pytest.approx(features.table.dsm_cover[2], abs=0.01)
    assert plot.points.equals(uavlai.view(files["plots"], "P3", **sources).points)
    x, y = np.meshgrid(plot.cloud.terrain_x, plot.cloud.terrain_y)
    assert np.nanmean(np.abs(plot.cloud.terrain - FIELD.terrain(x, y))) < 0.03


def test_a_season_shows_the_flight_asked_for(run, files, tmp_path):
    bare = write_flight(replace(FIELD, lai=0), Flight(density=300), tmp_path, ["las"])
    flights = [
        {"date": "2024-05-20", "las": str(bare["las"])},
        {"date": "2024-07-01", "las": str(files["las"])},
    ]
    uavlai.season({"plots": str(files["plots"]), "flights": flights}, tmp_path / "season.gpkg")
    for date, grown in (("2024-05-20", False), ("2024-07-01", True)):
        assert date in run("view", "season.gpkg", "--plot", "P4", "--date", date, "-o", f"{date}.ply").stdout
        assert ((read_ply(tmp_path / f"{date}.ply")[1]["classification"] == 3).mean() > 0.1) == grown
    refused = run("view", "season.gpkg", "--plot", "P4", "-o", "x.ply")
    assert refused.exit_code == 2 and "2024-05-20, 2024-07-01" in refused.stderr


def test_a_cloud_that_changed_since_the_run_is_refused(files, tmp_path):
    cloud = shutil.copy(files["las"], tmp_path / "lidar.las")
    features = uavlai.extract(files["plots"], las=cloud)
    write_flight(FIELD, Flight(density=150), tmp_path, ["las"])
    with pytest.raises(uavlai.InputError, match="changed since the run"):
        uavlai.view(features, "P3")
    cloud.unlink()
    with pytest.raises(uavlai.InputError, match="moved or deleted"):
        uavlai.view(features, "P3")


def test_a_crs_without_a_code_fits_in_the_header(files, tmp_path):
    local = pyproj.CRS("+proj=tmerc +lon_0=-87.1 +k=0.9996 +x_0=500000 +datum=WGS84")
    cloud = laspy.read(files["las"])
    cloud.header.vlrs.clear()
    cloud.write(tmp_path / "local.las")
    plots = FIELD.outlines().set_crs(local, allow_override=True)
    saved = uavlai.view(plots, "P3", las=tmp_path / "local.las", crs=local.to_wkt()).save(tmp_path / "p.ply")
    assert pyproj.CRS(" ".join(read_ply(saved)[0][2][2:])).equals(local)


def test_bad_requests_name_the_remedy(run, files, inputs, tmp_path):
    uavlai.extract(files["plots"], las=files["las"]).save("features.gpkg")
    plots = FIELD.outlines()
    gpd.GeoDataFrame(plots, geometry=[*plots.geometry[:3], plots.translate(500).iloc[3]]).to_file(
        "far.geojson"
    )
    (tmp_path / "mine.ply").write_text("mine")
    for words, message in (
        ([], "either a GeoPackage"),
        (inputs, "P1, P2, P3, P4"),
        ([*inputs, "--plot", "Q"], "no plot 'Q'"),
        ([*inputs, "--dsm", files["dsm"]], "not both"),
        (inputs[:2], "Add --las"),
        (["missing.gpkg"], "no such file"),
        (["--plots", "far.geojson", *inputs[2:], "--plot", "P4"], "has no points"),
        (["features.gpkg", "--plot", "P1", "--buffer", "-0.2"], "buffer would have no effect"),
        (["features.gpkg", "--plot", "P1", "--date", "2024-06-01"], "Leave out --date"),
        ([*inputs, "--plot", "P1", "-o", "x.jpg"], ".png or .ply"),
        ([*inputs, "--plot", "P1", "-o", "mine.ply"], "already exists"),
    ):
        refused = run("view", "-o", "x.ply", *words)
        assert refused.exit_code == 2 and message in refused.stderr, refused.stderr
    assert (tmp_path / "mine.ply").read_text() == "mine" and not (tmp_path / "x.ply").exists()


def test_a_plot_with_too_many_points_is_refused(files, monkeypatch):
    monkeypatch.setattr("uavlai.sensors.previews.MOST_PLOT_POINTS", 1000)
    with pytest.raises(uavlai.InputError, match="smaller polygon"):
        uavlai.view(files["plots"], "P3", las=files["las"])


def test_without_open3d_the_install_command_is_printed(run, inputs, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    refused = run("view", *inputs, "--plot", "P3")
    assert refused.exit_code == 2
    assert "pip install open3d" in refused.stderr and 'pip install ".[view]"' in refused.stderr


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2), elements=sampled_from([0.0, 1.0, np.nan])),
    sampled_from([1, -1]),
)
def test_the_terrain_faces_up_and_spans_no_gap(z, north):
    vertices, triangles = terrain_mesh(np.arange(z.shape[1]), north * np.arange(z.shape[0]), z)
    a, b, c = vertices[triangles].transpose(1, 0, 2)
    assert np.isfinite(vertices).all() and (np.cross(b - a, c - a)[:, 2] == 1).all()
    assert len(triangles) >= 2 * np.isfinite(z[:-1, :-1] + z[1:, :-1] + z[:-1, 1:] + z[1:, 1:]).sum()


NO_DISPLAY = """
import os
from uavlai.cli import main

for display in ({}, {"DISPLAY": "not a display"}):
    os.environ.update(display)
    try:
        main()
    except SystemExit as ending:
        print(ending.code)
"""


@needs_open3d
@pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a display")
def test_without_a_display_the_error_says_so(inputs):
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    command = [sys.executable, "-c", NO_DISPLAY, "view", *inputs, "--plot", "P3"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["2", "2"]
    assert done.stderr.count("needs a display") == 2 and "Traceback" not in done.stderr


@needs_open3d
@needs_xvfb
def test_the_picture_shows_plants_and_then_the_terrain(on_screen):
    picture = imread(on_screen[0])[..., :3]
    width = picture.shape[1]
    # The last tenth holds the colour bar.
    left, right = (picture[:, int(width * a) : int(width * b)].T for a, b in ((0, 0.44), (0.48, 0.88)))
    green = [((g > r + 0.1) & (g > b + 0.1)).mean() for r, g, b in (left, right)]
    brown = [((r > g + 0.02) & (g > b + 0.02)).mean() for r, g, b in (left, right)]
    assert green[0] > 0.1 and green[1] < 0.001
    assert brown[1] > 0.15 and brown[0] < 0.7 * brown[1]


WINDOW = """
import json, sys
import numpy as np, open3d, uavlai
from uavlai.cli import main

main(sys.argv[4:], standalone_mode=False)

def press_twice(window):
    for key in "11":
        keys[ord(key)](window)
        r, g, b = np.array(window.capture_screen_float_buffer(do_render=True)).T
        green.append(float(((g > r + 0.1) & (g > b + 0.1)).mean()))

green, keys, Window = [], {}, open3d.visualization.VisualizerWithKeyCallback
Window.register_key_callback = lambda window, key, callback: keys.update({key: callback})
Window.run = press_twice
plot = uavlai.view(sys.argv[1], "P3", las=sys.argv[2])
plot.show()
read = np.array(open3d.io.read_point_cloud(str(plot.save(sys.argv[3]))).points)
print(json.dumps([*green, np.array_equal(read, plot.points[["x", "y", "z"]])]))
"""


@pytest.fixture(scope="module")
def on_screen(files, tmp_path_factory):
    """The command's picture, and what the window showed. One process does both, as Open3D is slow to load."""
    folder = tmp_path_factory.mktemp("screen")
    words = ["view", "--plots", files["plots"], "--las", files["las"], "--plot", "P3", "-o", folder / "p.png"]
    printed = under_xvfb(WINDOW, files["plots"], files["las"], folder / "p.ply", *words)
    return folder / "p.png", json.loads(printed.splitlines()[-1])


@needs_open3d
@needs_xvfb
def test_a_key_hides_the_plants_and_open3d_reads_our_ply(on_screen):
    hidden, shown, same_points = on_screen[1]
    assert hidden == 0 and shown > 0.03 and same_points
