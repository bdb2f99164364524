"""Plots as GIS programs, Google Earth and CAD save them."""

import json
import zipfile

import geopandas as gpd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from raster_files import NM, PLOTS, assert_same, measure, scene, write_tiff

from uavlai import InputError, Settings
from uavlai.readers.plots import measured_outlines, read_plots

UTM = "EPSG:32616"
BOXES = [shapely.box(300_000 + 3 * n, 4_880_000, 300_002 + 3 * n, 4_880_005) for n in range(3)]
TRIAL = gpd.GeoDataFrame({"plot": ["A", "B", "C"]}, geometry=BOXES, crs=UTM)
LOCAL = 'LOCAL_CS["Site ({0})",LOCAL_DATUM["Pegs",0],UNIT["{0}",{1}]]'


def read(path, **settings):
    plots = read_plots(path, Settings(**settings))
    return plots, " ".join(plots.attrs["notes"])


def placemark(number, inside="", line=False, tag="Placemark"):
    corners = TRIAL.to_crs(4326).geometry[number].exterior.coords
    ring = f"<coordinates>{' '.join(f'{x}, {y},0' for x, y in corners)}</coordinates>"
    polygon = f"<Polygon><outerBoundaryIs><LinearRing>{ring}</LinearRing></outerBoundaryIs></Polygon>"
    return f"<{tag}>{inside}{f'<LineString>{ring}</LineString>' if line else polygon}</Placemark>"


def kml(folder, body):
    text = f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>'
    (folder / "a.kml").write_text(text, encoding="utf-8")
    with zipfile.ZipFile(folder / "a.kmz", "w") as archive:
        archive.writestr("doc.kml", text)
    return folder / "a.kml"


@pytest.mark.parametrize("name", ["a.kml", "a.kmz"])
def test_kml_folders_are_read_together(tmp_path, name):
    pin = "<Placemark><name>Gate</name><Point><coordinates>-89,44</coordinates></Point></Placemark>"
    first = placemark(0, "<name>101</name>") + placemark(1, "<name>102</name>", line=True)
    inner = f"<Folder><name>Rep 2</name>{placemark(2, '<name>201</name>')}</Folder>"
    kml(tmp_path, f"{pin}<Folder><name>Rep 1</name>{first}{inner}</Folder>")
    plots, notes = read(tmp_path / name)
    assert plots.plot_id.tolist() == ["101", "102", "201"]
    assert plots.kml_folder.tolist() == ["Rep 1", "Rep 1", "Rep 2"]
    assert plots.to_crs(UTM).area.tolist() == pytest.approx([10] * 3)
    assert "Gate" in notes
    assert read(tmp_path / name, layer="rep 2")[0].plot_id.tolist() == ["201"]


@pytest.mark.parametrize(
    ("inside", "tag"),
    [
        ('<ExtendedData><Data name="id"><value>{}</value></Data></ExtendedData>', 'Placemark id="x.1"'),
        (
            '<ExtendedData><SchemaData><SimpleData name="id">{}</SimpleData></SchemaData></ExtendedData>',
            "Placemark",
        ),
        ("", 'Placemark id="{}"'),
    ],
)
def test_kml_plots_named_by_id(tmp_path, inside, tag):
    marks = [placemark(n, inside.format(name), tag=tag.format(name)) for n, name in enumerate(["9", "007"])]
    assert read(kml(tmp_path, "".join(marks)))[0].plot_id.tolist() == ["9", "007"]


def dxf(path, *entities):
    pairs = [
        (0, "SECTION"),
        (2, "ENTITIES"),
        *(p for entity in entities for p in entity),
        (0, "ENDSEC"),
        (0, "EOF"),
    ]
    path.write_text("".join(f"{code}\n{value}\n" for code, value in pairs))
    return path


def polyline(box, layer="PLOTS", closed=1):
    corners = [pair for x, y in box.exterior.coords[:-1] for pair in ((10, x), (20, y))]
    return [(0, "LWPOLYLINE"), (8, layer), (90, 4), (70, closed), *corners]


def test_a_drawing_names_its_outlines_by_the_text_in_them(tmp_path):
    labels = [
        [(0, "TEXT"), (8, "LABELS"), (10, box.centroid.x), (20, box.centroid.y), (40, 1), (1, name)]
        for box, name in ((BOXES[1], "B"), (BOXES[0], "A"))
    ]
    drawn = [polyline(BOXES[0]), polyline(BOXES[1]), polyline(BOXES[2], closed=0), *labels]
    plots, notes = read(dxf(tmp_path / "a.dxf", *drawn), crs=UTM)
    assert (plots.plot_id.tolist(), plots.area.tolist()) == (["A", "B"], [10, 10])
    assert "1 lines in layer PLOTS are not closed" in notes

    dxf(tmp_path / "a.dxf", *drawn, polyline(shapely.box(*TRIAL.total_bounds), "FENCE"))
    with pytest.raises(InputError, match=r"PLOTS.*FENCE.*--layer"):
        read(tmp_path / "a.dxf", crs=UTM)
    assert len(read(tmp_path / "a.dxf", crs=UTM, layer="plots")[0]) == 2


def test_closed_lines_are_plots_and_open_ones_are_refused(tmp_path):
    holed = BOXES[0].difference(BOXES[0].centroid.buffer(0.5, cap_style="square"))
    lines = gpd.GeoSeries([holed, BOXES[1]], crs=UTM).boundary
    lines.to_file(tmp_path / "a.shp")
    assert read(tmp_path / "a.shp")[0].area.tolist() == [9, 10]
    lines[1] = shapely.LineString(BOXES[1].exterior.coords[:-1])
    with pytest.raises(InputError, match="closed lines"):
        read(lines)


@pytest.mark.parametrize("default", [0, -1, "Untitled Polygon", None])
def test_an_id_column_that_was_never_filled_in_is_passed_over(default):
    plots = TRIAL.drop(columns="plot").assign(Id=default)
    assert read(plots)[0].plot_id.tolist() == ["1", "2", "3"]
    assert read(plots.assign(name=["x", "y", "z"]))[0].plot_id.tolist() == ["x", "y", "z"]


@given(st.lists(st.sampled_from(["Feature", "feature", "Featrue", None, "bare"]), min_size=3, max_size=3))
def test_no_geojson_feature_vanishes(tmp_path, kinds):
    content = json.loads(TRIAL.drop(columns="plot").to_json(drop_id=True))
    content["features"] = [
        feature["geometry"] if kind == "bare" else feature | {"type": kind}
        for feature, kind in zip(content["features"], kinds, strict=True)
    ]
    (tmp_path / "a.geojson").write_text(json.dumps(content))
    assert read(tmp_path / "a.geojson")[0].geometry.tolist() == BOXES


def test_a_shapefile_with_a_short_table_says_what_is_lost(tmp_path):
    TRIAL[:2].to_file(tmp_path / "b.shp")
    TRIAL.to_file(tmp_path / "a.shp")
    (tmp_path / "b.dbf").replace(tmp_path / "a.dbf")
    plots, notes = read(tmp_path / "a.shp")
    assert len(plots) == 2 and "1 shapes were left out" in notes


def test_plots_and_a_mosaic_on_a_sites_own_grid(tmp_path):
    expected = measure(write_tiff(tmp_path / "utm.tif", scene(), NM), buffer=-0.25)
    cube = write_tiff(tmp_path / "local.tif", scene(), NM, crs=LOCAL.format("metre", 1))
    bare = PLOTS.set_crs(None, allow_override=True)
    bare.set_crs(LOCAL.format("metre", 1)).to_file(tmp_path / "metres.shp")
    feet = bare.set_geometry(
        bare.scale(1 / 0.3048, 1 / 0.3048, origin=(0, 0)), crs=LOCAL.format("foot", 0.3048)
    )
    for plots in (tmp_path / "metres.shp", feet, bare):
        assert_same(measure(cube, plots, buffer=-0.25, crs="local"), expected)
    shrunk = measured_outlines(read(feet[:1])[0], Settings(buffer=-0.25))
    assert shrunk.area[0] * 0.3048**2 == pytest.approx(2.5 * 4.5)


@pytest.mark.parametrize(("crs", "side", "warned"), [(6345, 6, True), (6345, 20, False), (32616, 6, False)])
def test_a_datum_step_coarser_than_a_plot_is_reported(tmp_path, crs, side, warned):
    """PROJ gives 2 m for the step from WGS 84 to NAD83(2011). The plots are 1.5 m or 5 m wide."""
    square = gpd.GeoSeries([shapely.box(500_001, 4_799_995, 500_001 + side / 4, 4_800_000)], crs=crs)
    cube = write_tiff(tmp_path / "c.tif", scene(), NM, crs=f"EPSG:{crs}")
    notes = measure(cube, square.to_crs(4326)).run["notes"]
    assert any("accurate to only 2 m" in note for note in notes) == warned


def test_an_outline_without_a_text_does_not_cost_the_others_their_names(tmp_path):
    labels = [
        [(0, "TEXT"), (8, "LABELS"), (10, box.centroid.x), (20, box.centroid.y), (40, 1), (1, name)]
        for box, name in ((BOXES[1], "1"), (BOXES[2], "2"))
    ]
    plots, notes = read(dxf(tmp_path / "a.dxf", *map(polyline, BOXES), *labels), crs=UTM)
    assert plots.plot_id.tolist() == ["unnamed 1", "1", "2"]
    assert "1 outlines hold no text" in notes


def test_a_kmz_whose_main_file_only_links_to_its_layer(tmp_path):
    link = "<NetworkLink><Link><href>layers/a.kml</href></Link></NetworkLink>"
    with zipfile.ZipFile(tmp_path / "b.kmz", "w") as archive:
        archive.write(kml(tmp_path, link), "doc.kml")
        archive.write(kml(tmp_path, placemark(0, "<name>101</name>")), "layers/a.kml")
    assert read(tmp_path / "b.kmz")[0].plot_id.tolist() == ["101"]


def test_a_fields_boundary_is_no_plot(tmp_path):
    fence = gpd.GeoSeries([TRIAL.union_all().envelope.buffer(-0.2)], crs=UTM)
    drawn = gpd.GeoDataFrame({"Name": ["Fence", *"ABC"]}, geometry=[fence[0], *BOXES], crs=UTM)
    drawn.to_crs(4326).to_file(tmp_path / "a.kml", driver="KML")
    plots, notes = read(tmp_path / "a.kml")
    assert plots.plot_id.tolist() == list("ABC") and "left out: Fence" in notes
    drawn[:2].to_crs(4326).to_file(tmp_path / "pair.kml", driver="KML")
    assert len(read(tmp_path / "pair.kml")[0]) == 2
