import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import uavlai
from uavlai import InputError
from uavlai.methods.trial_layout import STARTS

X, Y = 500_000, 4_888_000
CORNERS = [(X, Y), (X + 7, Y), (X + 7, Y + 11), (X, Y + 11)]
SITE = {"corners": CORNERS, "crs": 32616}
SIX = {"rows": 3, "ranges": 2}


def as_map(plots):
    """The IDs as seen from above, with north at the top."""
    centres = plots.centroid
    table = plots.assign(x=centres.x.round(3), y=-centres.y.round(3)).pivot(
        index="y", columns="x", values="plot_id"
    )
    return " / ".join(" ".join(row) for row in table.fillna("-").to_numpy())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "4 5 6 / 1 2 3"),
        ({"serpentine": True}, "6 5 4 / 1 2 3"),
        ({"start": "top-right"}, "3 2 1 / 6 5 4"),
        ({"start": "top-left", "direction": "vertical", "serpentine": True}, "1 4 5 / 2 3 6"),
        ({"start": "bottom-right", "direction": "vertical", "first": 11}, "16 14 12 / 15 13 11"),
        ({"hundreds": True}, "201 202 203 / 101 102 103"),
        ({"angle": 90}, "1 4 / 2 5 / 3 6"),
    ],
)
def test_numbering(options, expected):
    assert as_map(uavlai.grid(**SITE, **SIX, **options)) == expected


@pytest.mark.parametrize(
    "sizes", [{"plot_size": (2, 5)}, {"alleys": "0.5,1"}, {"plot_size": "2x5", "alleys": (0.5, 1)}]
)
def test_size_or_alleys_give_the_same_plots(sizes):
    plots = uavlai.grid(**SITE, **SIX, **sizes)
    np.testing.assert_allclose(
        plots.bounds.iloc[[0, 4]].to_numpy() - (X, Y, X, Y), [(0, 0, 2, 5), (2.5, 6, 4.5, 11)], atol=1e-6
    )


def test_corners_in_the_middle_of_the_alleys():
    plots = uavlai.grid(**SITE, rows=7, ranges=2, plot_size=(0.8, 4.5), alleys=(0.2, 1))
    np.testing.assert_allclose(plots.total_bounds - (X, Y, X, Y), (0.1, 0.5, 6.9, 10.5), atol=1e-6)


@given(st.floats(-180, 180), st.sampled_from(STARTS), st.permutations(range(4)))
def test_origin_and_corners_in_any_order_agree(angle, start, order):
    options = {"crs": 32616, "start": start, "plot_size": (2, 5), **SIX}
    plots = uavlai.grid(origin=(X, Y), angle=angle, alleys=(0.5, 1), **options)
    assert plots.geometry[0].distance(shapely.Point(X, Y)) < 1e-6
    np.testing.assert_allclose(plots.area, 10)
    points = shapely.get_coordinates(plots.geometry)
    corners = np.unique(
        points[np.hypot(*(points - plots.centroid.get_coordinates().mean().to_numpy()).T) > 6.5], axis=0
    )
    again = uavlai.grid(corners=corners[list(order)], angle=angle + 20, **options)
    assert plots.hausdorff_distance(again).max() < 1e-5


@pytest.mark.parametrize("crs", [4326, 3857, 2288])
def test_sizes_are_metres_on_the_ground_in_any_crs(crs):
    origin = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(-90, 44.1)
    plots = uavlai.grid(origin=origin, crs=crs, angle=30, plot_size=(2, 5), **SIX)
    assert plots.crs == crs
    lon, lat = shapely.get_coordinates(plots.to_crs(4326).geometry[0]).T
    bearings, _, lengths = pyproj.Geod(ellps="WGS84").inv(lon[:2], lat[:2], lon[1:3], lat[1:3])
    np.testing.assert_allclose([*bearings, *lengths], [120, 30, 2, 5], rtol=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "A,B2,\n007,8,9\n",
        "Field map 2021\n\nA;B2;NA\n007;8;9\n",
        "V1,V2,V3\nA,B2,\n007,8,9\n",
        ",1,2,3\n2,A,B2,\n1,007,8,9\n",
        ",Row 1,Row 2,Row 3\nRange 2,A,B2,\nRange 1,007,8,9\n",
    ],
)
def test_field_maps(tmp_path, text):
    (tmp_path / "map.csv").write_text(text)
    assert as_map(uavlai.grid(**SITE, field_map=tmp_path / "map.csv")) == "A B2 - / 007 8 9"


def test_border_plots_take_room_but_get_no_polygon():
    plots = uavlai.grid(**SITE, field_map=[["border", 1, 2, "border"]])
    assert list(plots.bounds["minx"] - X) == [1.75, 3.5]


def test_a_book_with_positions_places_the_plots():
    book = pd.DataFrame({"Plot": ["d", "a", "b", "c"], "Range": [5, 4, 4, 5], "Row": [1, 1, 2, 2]})
    assert as_map(uavlai.grid(**SITE, book=book)) == "d c / a b"
    assert as_map(uavlai.grid(**SITE, book=book, start="top-left")) == "a b / d c"


@pytest.mark.parametrize("output", ["plots.gpkg", "plots.geojson"])
def test_command_joins_the_book_and_draws_a_preview(run, tmp_path, output):
    gpd.GeoSeries([shapely.Polygon(CORNERS)], crs=32616).to_file(tmp_path / "trial.gpkg")
    (tmp_path / "book.csv").write_text("Plot,Entry,fid,FID\n002,=1+1,9,1\n001,$a^$,8,2\n099,c,7,3\n")
    words = (
        "grid",
        "--corners",
        "trial.gpkg",
        "--rows",
        3,
        "--ranges",
        1,
        "--book",
        "book.csv",
        "-o",
        output,
    )
    result = run(*words)
    assert "no entry for the plots 3" in result.stderr
    assert "not in the grid: 099" in result.stderr
    plots = gpd.read_file(tmp_path / output)
    assert as_map(plots) == "001 002 3"
    assert plots[["Entry", "plot_fid"]][:2].to_numpy().tolist() == [["$a^$", 8], ["=1+1", 9]]
    assert (tmp_path / "plots.png").read_bytes().startswith(b"\x89PNG")
    assert "already exists" in run(*words).stderr


def test_corners_from_a_table(tmp_path):
    pd.DataFrame(CORNERS, columns=["Easting (m)", "Northing (m)"]).to_csv(tmp_path / "c.csv")
    assert uavlai.grid(corners=tmp_path / "c.csv", crs=32616, **SIX).area.sum() == pytest.approx(77)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (SIX | {"crs": None}, "--crs"),
        (SIX | {"plot_size": (5, 2)}, "do not fit"),
        (SIX | {"alleys": (4, 0)}, "do not fit"),
        (SIX | {"alleys": "0,5,1,0"}, "decimal points"),
        (SIX | {"corners": [*CORNERS[:3], CORNERS[0]]}, "rectangle"),
        (SIX | {"corners": [(X, Y), (X + 5, Y + 5), (X, Y + 10), (X - 5, Y + 5)]}, "--angle"),
        (SIX | {"corners": None, "origin": (44.1, -89.5), "crs": None}, "longitude first"),
        (SIX | {"corners": None, "origin": (X, Y)}, "--plot-size"),
        (SIX | {"book": pd.DataFrame({"plot": [101]})}, "--first"),
        (SIX | {"book": pd.DataFrame({"plot": [1, 1]})}, "repeats 1"),
        (SIX | {"field_map": [[1, 2], [3, 4], [5, 6]]}, "2 plots wide"),
        ({"field_map": [["A", "A"], ["C", "C"]]}, "repeats A, C"),
        ({"field_map": [[1, 2], [None, None], [3, 4]]}, "empty line"),
        ({"rows": 10**6, "ranges": 10**6}, "200,000"),
        ({}, "--rows"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(InputError, match=cause):
        uavlai.grid(**(SITE | options))


def test_the_real_potato_trial_lands_on_its_authors_polygons(real_data, tmp_path):
    folder = real_data / "imagery/potato"
    theirs = gpd.read_file(folder / "Data_Total.shp").sort_values("Plot", ignore_index=True)
    corners = shapely.get_coordinates(theirs.union_all().convex_hull.simplify(0.01))[:4]
    common = {
        "corners": corners,
        "alleys": (0.1, 0.1),
        "book": folder / "fieldData.csv",
        "rgb": folder / "MOSAIC/2_40_RGB.tif",
    }
    for options in ({"field_map": folder / "fieldMap.csv", "preview": tmp_path / "p.png"}, {}):
        ours = uavlai.grid(**common, **options)
        assert list(ours["plot_id"]) == list(theirs["Plot"].astype(str))
        assert list(ours["Name"]) == list(theirs["Name"])
        assert ours.hausdorff_distance(theirs).max() < 0.001


def test_a_numbering_that_the_book_contradicts_is_refused():
    book = pd.DataFrame({"plot": [1, 2, 3, 6, 5, 4], "range": [1, 1, 1, 2, 2, 2], "row": [1, 2, 3] * 2})
    assert as_map(uavlai.grid(**SITE, **SIX, book=book, serpentine=True)) == "6 5 4 / 1 2 3"
    with pytest.raises(InputError, match="column row puts the plots elsewhere"):
        uavlai.grid(**SITE, **SIX, book=book, first=1)


@pytest.mark.parametrize("edge", [[[1, 2], [201, 202]], [["A", "B"], [7, 8]], [[2, 201, 202], [1, 101, 102]]])
def test_an_edge_of_the_map_that_may_be_headings_is_not_taken_for_plots(edge):
    with pytest.raises(InputError, match="could be plots or headings"):
        uavlai.grid(**SITE, field_map=edge)
    headed = [[f"Row {rank + 1}" for rank in range(len(edge[0]))], *edge]
    assert len(uavlai.grid(**SITE, field_map=headed)) == np.size(edge)
