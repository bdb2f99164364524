import json
import zipfile

import geopandas as gpd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from uavlai import InputError, Settings
from uavlai.columns import free_names
from uavlai.readers.plots import measured_outlines, read_plots

UTM = "EPSG:32616"


def trial(count=3, **columns):
    boxes = [shapely.box(300_000 + 3 * i, 4_880_000, 300_002 + 3 * i, 4_880_005) for i in range(count)]
    return gpd.GeoDataFrame(columns, geometry=boxes, crs=UTM)


def saved(frame, path, **settings):
    frame.to_file(path)
    return read_plots(path, Settings(**settings))


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.shp", "a.zip", "a.kml", "a.fgb", "é ü.GeoJSON"])
@pytest.mark.parametrize("crs", [UTM, "EPSG:4326"])
def test_every_format_gives_the_same_plots(tmp_path, name, crs):
    frame, path = trial(Name=["10", "007", "1"]).to_crs(crs), tmp_path / name
    if name == "a.zip":
        frame.to_file(tmp_path / "a.shp")
        parts = list(tmp_path.iterdir())
        with zipfile.ZipFile(path, "w") as archive:
            for part in parts:
                archive.write(part, f"folder/{part.name}")
    else:
        frame.to_file(path, **{"a.fgb": {"SPATIAL_INDEX": "NO"}, "a.kml": {"driver": "KML"}}.get(name, {}))
    plots = read_plots(path, Settings())
    assert list(plots["plot_id"]) == ["10", "007", "1"]
    assert plots.to_crs(UTM).hausdorff_distance(trial()).max() < 1e-3


@pytest.mark.parametrize("column", ["Plot", "PlotID", "plot id", "PLOT_ID", "id"])
def test_numbers_stay_with_their_plots(tmp_path, column):
    plots = saved(trial(**{column: [10, 2, 1], "fid": [3, 1, 2]}), tmp_path / "a.geojson")
    assert list(plots["plot_id"]) == ["10", "2", "1"]
    assert list(plots["plot_fid"]) == [3, 1, 2]
    assert plots.centroid.x.is_monotonic_increasing


def test_without_names_plots_are_numbered():
    plots = read_plots(trial(variety=["a", "a", "b"]), Settings())
    assert list(plots["plot_id"]) == ["1", "2", "3"]
    assert "numbered" in plots.attrs["notes"][0]


def test_the_chosen_column_wins():
    plots = read_plots(trial(plot_id=[1, 1, 2], Code=["x", "y", "z"]), Settings(id="code"))
    assert list(plots["plot_id"]) == ["x", "y", "z"]
    assert list(plots["plot_plot_id"]) == [1, 1, 2]


@pytest.mark.parametrize(("ids", "message"), [(list("AABB"), "A, B"), (["A", None, "B", ""], "rows 2, 4")])
def test_repeated_or_missing_names_are_listed(ids, message):
    with pytest.raises(InputError, match=message):
        read_plots(trial(4, plot=ids), Settings())


def test_odd_geometry_is_repaired():
    frame = trial(4)
    x, y = 300_000, 4_880_000
    frame.loc[0, "geometry"] = shapely.Polygon([(x, y), (x + 2, y + 2), (x + 2, y), (x, y + 2)])
    frame.loc[1, "geometry"] = shapely.force_3d(frame.geometry[1], 300)
    frame.loc[2, "geometry"] = None
    frame.loc[3, "geometry"] = shapely.GeometryCollection([frame.geometry[3], shapely.Point(x, y)])
    plots = read_plots(frame, Settings())
    assert list(plots.area) == [2, 10, 0, 10]
    assert not plots.has_z.any()


def test_layers_and_points_are_listed(tmp_path):
    trial().to_file(tmp_path / "a.gpkg", layer="north")
    trial(2).to_file(tmp_path / "a.gpkg", layer="south")
    with pytest.raises(InputError, match=r"north.*south.*--layer"):
        read_plots(tmp_path / "a.gpkg", Settings())
    assert len(read_plots(tmp_path / "a.gpkg", Settings(layer="South"))) == 2
    with pytest.raises(InputError, match="Point"):
        saved(trial().centroid, tmp_path / "b.geojson")


def test_utm_numbers_are_not_taken_for_degrees(tmp_path):
    content = json.loads(trial().to_json())
    del content["crs"]
    (tmp_path / "a.geojson").write_text(json.dumps(content))
    with pytest.raises(InputError, match="--crs"):
        read_plots(tmp_path / "a.geojson", Settings())
    assert read_plots(tmp_path / "a.geojson", Settings(crs=UTM)).crs == UTM


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.shp", "a.zip", "a.kml", "a.csv"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_text("not plots")
    with pytest.raises(InputError, match=name):
        read_plots(tmp_path / name, Settings())


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857", "EPSG:2288"])
def test_buffers_are_metres_in_any_crs(crs):
    plots = read_plots(trial().to_crs(crs), Settings())
    assert list(measured_outlines(plots, Settings(buffer=-0.5)).to_crs(UTM).area) == pytest.approx(
        [4] * 3, 1e-3
    )


def test_a_plot_past_the_limit_is_refused():
    with pytest.raises(InputError, match="limit is 2,000,000 ha"):
        read_plots(gpd.GeoDataFrame(geometry=trial(1).buffer(90_000)), Settings())


@given(st.lists(st.sampled_from(["R", "r", "r_2", "date", "Date", "plot_date", "qc_x", "a"]), unique=True))
def test_renamed_columns_never_clash(names):
    renamed = [name.lower() for name in free_names(names, ["date"], ("qc_",)).values()]
    assert len(set(renamed)) == len(names)
    assert not any(name == "date" or name.startswith("qc_") for name in renamed)
