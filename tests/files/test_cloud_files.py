"""Clouds as PLY and XYZ, and the LAS header's own rules."""

import geopandas as gpd
import laspy
import numpy as np
import pyproj
import pytest
import shapely
from laspy.vlrs.known import WktCoordinateSystemVlr

from uavlai import InputError, Settings
from uavlai.readers.clouds import point_store
from uavlai.readers.clouds.cloud import gather_points, inspect_clouds
from uavlai.readers.clouds.las_crs import stated_crs

CORNER = np.array([300_000, 4_880_000, 200])
XYZ = (CORNER + np.random.default_rng(0).uniform(0, 4, (500, 3))).round(3)
PLOT = gpd.GeoDataFrame(geometry=[shapely.box(*CORNER[:2], *CORNER[:2] + 4)], crs=32616)


def gathered(path, plots=PLOT):
    settings = Settings(chunk_points=1000)
    with gather_points(inspect_clouds([path], plots, settings), plots, settings, 1.0) as store:
        points = store.points(0)
    return points[np.lexsort((points.y, points.x.round(3)))]


def assert_all_points(points, tolerance=1e-9):
    expected = XYZ[np.lexsort((XYZ[:, 1], XYZ[:, 0]))]
    np.testing.assert_allclose(
        np.column_stack([points.x, points.y, points.z]), expected, rtol=0, atol=tolerance
    )


def ply(path, form, number="double"):
    fields = [f"{number} x", f"{number} y", f"{number} z", "uchar red", "float32 scalar_Intensity"]
    lines = ["ply", f"format {form} 1.0", "comment a mesh", f"element vertex {len(XYZ)}"]
    lines += [f"property {field}" for field in fields]
    lines += ["element face 1", "property list uchar int vertex_indices", "end_header", ""]
    order, size = "<>"["big" in form], 8 if number == "double" else 4
    rows = np.array([(*point, 9, 70) for point in XYZ], f"{order}f{size}," * 3 + f"u1,{order}f4")
    text = "".join(" ".join(map(str, row)) + "\n" for row in rows.tolist()) + "3 0 1 2\n"
    path.write_bytes(
        "\r\n".join(lines).encode() + (text.encode() if form == "ascii" else rows.tobytes() + b"\3" * 13)
    )
    return path


@pytest.mark.parametrize("form", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_ply(tmp_path, form):
    path = ply(tmp_path / "c.ply", form)
    assert_all_points(points := gathered(path))
    assert set(points.intensity) == {70}
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match="truncated"):
        gathered(path)


def test_map_coordinates_in_single_precision_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"round them to 0\.50 m"):
        gathered(ply(tmp_path / "c.ply", "binary_little_endian", "float"))


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("c.xyz", "", "{0} {1} {2}"),
        ("c.XYZ", "\ufeff", "  {0}\t{1}\t{2} 10 200 30\r"),
        ("c.txt", "//X,Y,Z,R,G,B\n", "{0}, {1}, {2}, 1, 2, 3"),
        ("c.csv", 'Survey 4\n"id","Northing (m)","Easting (m)","Elevation"\n', '7,"{1}","{0}","{2}"'),
        ("c.csv", "x;y;z\n", "{0};{1};{2}"),
        ("c.pts", "500\n", "{0} {1} {2} -12"),
    ],
)
def test_xyz(tmp_path, name, header, row):
    text = "".join(row.format(*point) + "\n" for point in XYZ)
    (tmp_path / name).write_bytes((header + (text.replace(".", ",") if ";" in row else text)).encode())
    assert_all_points(gathered(tmp_path / name))


def test_a_prj_gives_a_clouds_crs_and_unit(tmp_path):
    feet = pyproj.CRS("+proj=utm +zone=16 +datum=WGS84 +units=ft")
    np.savetxt(tmp_path / "c.xyz", XYZ / 0.3048, "%.8f")
    (tmp_path / "c.prj").write_text(feet.to_wkt("WKT1_ESRI"))
    assert_all_points(gathered(tmp_path / "c.xyz", PLOT.to_crs(4326)), 1e-6)


@pytest.mark.parametrize("text", ["", "x y z\n", "1 2 3\n4 five 6\n", "ply\nformat ascii 1.0\n"])
def test_text_that_is_no_cloud_is_named(tmp_path, text):
    (tmp_path / "c.xyz").write_text(text)
    with pytest.raises(InputError, match=r"c\.xyz"):
        gathered(tmp_path / "c.xyz")


@pytest.mark.parametrize(
    ("version", "bit", "code"), [("1.4", True, 32615), ("1.4", False, 32616), ("1.2", False, 32615)]
)
def test_the_wkt_bit_says_which_record_holds(version, bit, code):
    header = laspy.LasHeader(point_format=1, version=version)
    header.add_crs(pyproj.CRS(32616))
    header.vlrs.append(WktCoordinateSystemVlr(pyproj.CRS(32615).to_wkt("WKT1_GDAL")))
    header.global_encoding.wkt = bit
    assert stated_crs(header).crs.to_epsg() == code


@pytest.mark.parametrize(("header", "mark"), [("X,Y,Z (ft)", ","), ("X [m] Y [m] Elevation [Feet]", " ")])
def test_a_heading_gives_the_unit_of_heights(tmp_path, header, mark):
    np.savetxt(tmp_path / "c.txt", XYZ / [1, 1, 0.3048], "%.8f", mark, header=header, comments="")
    assert_all_points(gathered(tmp_path / "c.txt"), 1e-6)


def test_rows_without_a_coordinate_are_counted_and_a_line_cut_short_is_refused(tmp_path):
    path, rows = tmp_path / "c.csv", "".join("{},{},{}\n".format(*point) for point in XYZ)
    path.write_text(f"x,y,z\n300001,,200\n{rows}300001,4880001,\n")
    assert_all_points(gathered(path))
    assert "2 rows lack x, y or z" in inspect_clouds([path], PLOT, Settings())[0].notes[0]
    path.write_text(f"x,y,z\n{rows}300001,488")
    with pytest.raises(InputError, match="truncated"):
        gathered(path)


@pytest.mark.parametrize(("margin_m", "most_cells"), [(50.0, 20_000), (1.0, 10)])
def test_many_overlapping_plots_do_not_inflate_the_density(margin_m, most_cells, tmp_path, monkeypatch):
    monkeypatch.setattr(point_store, "_MOST_CELLS", most_cells)
    np.savetxt(path := tmp_path / "cloud.xyz", XYZ)
    plots, settings = PLOT.iloc[[0] * 100], Settings(crs="EPSG:32616")
    with gather_points(inspect_clouds([path], plots, settings), plots, settings, margin_m) as store:
        count = store.count_in_box((*CORNER[:2] + 1.001, *CORNER[:2] + 1.999))
    assert count == pytest.approx(500 / 16, rel=0.5)
