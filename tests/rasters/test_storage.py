"""One scene gives the same features however it is stored, and damaged or remote storage is refused."""

import socket
from itertools import pairwise
from unittest import mock

import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.features
import rasterio.shutil
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from raster_files import (
    CRS,
    GRID,
    LEAF,
    NM,
    PLOTS,
    SAND,
    assert_same,
    counts,
    measure,
    moved,
    plots_at,
    scene,
    spectra,
    uniform,
    write_envi,
    write_tiff,
)
from rasterio.transform import Affine
from rasterio.windows import Window

from uavlai import InputError, Settings
from uavlai.methods.geometry.pixels import mark_polygons, pixel_counts
from uavlai.methods.geometry.polygon import all_edges
from uavlai.readers.rasters import cells
from uavlai.readers.rasters.cube import open_cube
from uavlai.readers.rasters.raster import Raster, apply

TILES = {"tiled": True, "blockxsize": 16, "blockysize": 16}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return measure(write_tiff(tmp_path_factory.mktemp("clean") / "c.tif", scene(), NM))


@st.composite
def writers(draw):
    """A function that stores reflectance on a grid in some format, layout, type and band order."""
    dtype = draw(st.sampled_from(["uint16", "int16", "float32"]))
    order = np.array(draw(st.permutations(range(len(NM)))))
    envi = {
        "interleave": st.sampled_from(["bsq", "bil", "bip"]),
        "order": st.integers(0, 1),
        "offset": st.sampled_from([0, 3, 512]),
    }
    tiff = {
        "interleave": st.sampled_from(["pixel", "band"]),
        "compress": st.sampled_from(["none", "none", "deflate", "lzw"]),
        "endianness": st.sampled_from(["little", "big"]),
        "bigtiff": st.sampled_from(["yes", "no"]),
    }
    options = draw(st.fixed_dictionaries(envi) | st.fixed_dictionaries(tiff))
    blocks = draw(st.sampled_from([TILES, {"blockysize": 1}, {"blockysize": 5}]))

    def write(path, reflectance, grid=GRID):
        values = (reflectance.astype(dtype) if dtype == "float32" else counts(reflectance, dtype=dtype))[
            order
        ]
        if "order" in options:
            return write_envi(path, values, NM[order], grid=grid, **options)
        return write_tiff(path, values, NM[order], transform=grid, **options, **blocks)

    return write


@settings(max_examples=60)
@given(write=writers())
def test_any_format_layout_type_and_band_order(tmp_path_factory, expected, write):
    assert_same(measure(write(tmp_path_factory.mktemp("c") / "c.dat", scene())), expected)


@given(write=writers(), col=st.integers(4, 28), row=st.integers(4, 20), overlap=st.integers(0, 3))
def test_any_split_into_files(tmp_path_factory, expected, write, col, row, overlap):
    folder, files = tmp_path_factory.mktemp("tiles"), []
    for top, bottom in pairwise([0, row, 24]):
        for left, right in pairwise([0, col, 32]):
            part = scene()[:, top : bottom + overlap, left : right + overlap]
            files.append(write(folder / f"{top}-{left}.dat", part, moved(GRID, left, top)))
    found = measure(files)
    assert_same(found, expected)
    assert found.table.qc_hsi_pixels.tolist() == expected.table.qc_hsi_pixels.tolist()


@pytest.mark.parametrize(
    "layout", ["bsq", "bil", {"interleave": "band"}, {"interleave": "band", **TILES}], ids=str
)
def test_many_bands_stored_apart(tmp_path, layout):
    nm = np.union1d(NM, np.arange(400, 800, 13.0))
    cube = counts(np.apply_along_axis(lambda spectrum: np.interp(nm, NM, spectrum), 0, scene()))
    if isinstance(layout, str):
        path = write_envi(tmp_path / "c.dat", cube, nm, layout, order=1, offset=5)
    else:
        path = write_tiff(tmp_path / "c.tif", cube, nm, **layout)
    assert_same(measure(path), measure(write_tiff(tmp_path / "by-pixel.tif", cube, nm)))


def test_strips_out_of_order_in_the_file(tmp_path, expected):
    path = tmp_path / "c.tif"
    profile = {"count": 8, "height": 24, "width": 32, "dtype": "uint16", "crs": CRS, "transform": GRID}
    rasterio.open(path, "w", **profile, blockysize=4, sparse_ok=True).close()
    for top in (20, 0, 8, 4, 16, 12):
        with rasterio.open(path, "r+") as file:
            file.write(counts(scene())[:, top : top + 4], window=Window(0, top, 32, 4))
    assert_same(measure(path, wavelengths=NM), expected)


def test_a_rotated_grid_and_one_in_degrees_equal_their_utm_twin(tmp_path):
    buffered = {"buffer": -0.5, "plots": plots_at((2, 2, 14, 22), (16, 3, 30, 20))}
    twin = measure(write_tiff(tmp_path / "utm.tif", scene(), NM), **buffered)
    turned = Affine(0, 0.25, GRID.c, 0.25, 0, GRID.f - 6)
    cube = scene()[:, ::-1].transpose(0, 2, 1)
    assert_same(measure(write_tiff(tmp_path / "turned.tif", cube, NM, transform=turned), **buffered), twin)

    to_degrees = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform
    (west, east), (north, south) = to_degrees([GRID.c, GRID.c + 8], [GRID.f, GRID.f - 6])
    steps = f"{(east - west) / 32!r},{(north - south) / 24!r}"
    map_info = f"{{Geographic Lat/Lon,1,1,{west!r},{north!r},{steps},WGS84,units=Degrees}}"
    path = write_envi(tmp_path / "degrees.img", counts(scene()), map_info=map_info)
    assert_same(measure(path, **buffered), twin)
    assert open_cube([path], PLOTS, Settings())[0].rasters[0].pixel_size_m == pytest.approx(
        (0.25, 0.25), 1e-3
    )


@pytest.mark.parametrize(("angle", "col", "row"), [(30, 1, 1), (-75, 1, 1), (30, 9.5, 4)])
def test_envi_rotation(tmp_path, expected, angle, col, row):
    cos, sin = 0.25 * np.cos(np.radians(angle)), 0.25 * np.sin(np.radians(angle))
    grid = Affine(cos, sin, GRID.c, sin, -cos, GRID.f)
    plots = plots_at(*PLOTS.affine_transform((~GRID).to_shapely()), grid=grid)
    x, y = apply(grid, col - 1, row - 1)
    map_info = f"{{UTM, {col}, {row}, {x}, {y}, 0.25, 0.25, 16, North, WGS-84, rotation={angle}}}"
    if (col, row) == (1, 1):
        with rasterio.open(write_envi(tmp_path / "peer.img", counts(scene()), map_info=map_info)) as peer:
            assert peer.transform.almost_equals(grid)
    assert_same(measure(write_envi(tmp_path / "x.img", counts(scene()), map_info=map_info), plots), expected)


@pytest.mark.parametrize("crs", [4326, 3857, 32615])
def test_plots_in_another_crs(tmp_path, expected, crs):
    assert_same(measure(write_tiff(tmp_path / "c.tif", scene(), NM), PLOTS.to_crs(crs)), expected)


def test_a_raster_without_crs_needs_one(tmp_path, expected):
    path = write_tiff(tmp_path / "c.tif", scene(), NM, crs=None)
    with pytest.raises(InputError, match="--crs"):
        measure(path)
    assert_same(measure(path, crs=CRS), expected)
    assert_same(measure(write_tiff(tmp_path / "d.tif", scene(), NM), crs="EPSG:32615"), expected)


def test_no_plot_on_the_data(tmp_path):
    with pytest.raises(InputError, match=r"no plot touches.*500008.*EPSG:32616.*EPSG:4326"):
        measure(write_tiff(tmp_path / "c.tif", scene(), NM), plots_at((900, 0, 910, 9)).to_crs(4326))


@given(st.integers(0, 9999))
def test_pixel_centres_agree_with_gdal(seed):
    random = np.random.default_rng(seed)
    blobs = shapely.buffer(
        shapely.points(random.uniform(0, 30, (5, 2))), random.uniform(1, 9, 5), quad_segs=2
    )
    polygon = shapely.union_all(blobs[1:]).difference(blobs[0])
    burnt = rasterio.features.rasterize([polygon], (60, 60), transform=Affine.translation(-15, -15))
    outlines, first, box = all_edges(np.array([polygon])), np.array([0]), np.array([[5, -15, 30, 45]])
    marks = mark_polygons(outlines, first, box, box, (-15, -15), np.ones((60, 60), bool))
    assert np.array_equal(marks.of(0), burnt[:, 20:45])
    assert marks.counts == marks.any.sum() == burnt[:, 20:45].sum()
    assert pixel_counts(outlines, first, 45) == burnt.sum()


def test_flight_lines_give_each_plot_its_best_line_and_fill_the_gaps(tmp_path):
    west, east = uniform(LEAF), uniform(1.2 * LEAF)
    west[:, :, 20:], east[:, :, :12] = 0, 0
    files = [write_tiff(tmp_path / name, cube, NM) for name, cube in (("w.tif", west), ("e.tif", east))]
    plots = plots_at((2, 0, 18, 8), (14, 8, 30, 16), (0, 16, 30, 24))
    for order in (files, files[::-1]):
        features = measure(order, plots)
        assert spectra(features)[:, 7] == pytest.approx([0.45, 0.54, (20 * 0.45 + 10 * 0.54) / 30])
        assert features.table.qc_hsi_source.tolist() == ["w.tif", "e.tif", "w.tif; e.tif"]
        assert features.table.qc_hsi_coverage.tolist() == [1, 1, 1]


def test_files_of_different_pixel_sizes_weigh_by_ground(tmp_path):
    coarse = Affine(0.5, 0, GRID.c + 4, 0, -0.5, GRID.f)
    files = [
        write_tiff(tmp_path / "a.tif", uniform(LEAF, cols=16), NM),
        write_tiff(tmp_path / "b.tif", uniform(SAND, rows=12, cols=8), NM, transform=coarse),
    ]
    row = measure(files, plots_at((0, 0, 32, 24)), save_layers=tmp_path / "out").table.iloc[0]
    assert (row.hsi_cover, row.qc_hsi_coverage) == (0.5, 1)
    with rasterio.open(tmp_path / "out" / "hsi_mask.tif") as mask:
        assert np.array_equal(mask.read(1), np.tile(np.arange(32) < 16, (24, 1)))


def test_files_of_two_cameras_are_not_mixed(tmp_path):
    files = [write_tiff(tmp_path / "a.tif", scene(), NM), write_tiff(tmp_path / "b.tif", scene(), NM + 3)]
    with pytest.raises(InputError, match="other wavelengths"):
        measure(files)


@pytest.mark.parametrize("kind", ["envi", "none", "deflate", "cog"])
@pytest.mark.parametrize("share", [0.001, 0.3, 0.9])
def test_a_truncated_file_is_refused_even_if_no_plot_needs_the_lost_part(tmp_path, kind, share):
    path = tmp_path / "c.dat"
    if kind == "envi":
        write_envi(path, counts(scene(200)))
    elif kind == "cog":
        rasterio.shutil.copy(
            write_tiff(tmp_path / "a.tif", scene(200), NM), path, driver="COG", blocksize=128
        )
    else:
        write_tiff(path, counts(scene(200)), compress=kind)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        measure(path, wavelengths=NM)


@settings(max_examples=120)
@given(envi=st.booleans(), changes=st.lists(st.tuples(st.integers(0, 300), st.integers(0, 255)), max_size=4))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_damaged_header_is_read_or_refused_in_our_words(tmp_path_factory, envi, changes):
    path = (write_envi if envi else write_tiff)(tmp_path_factory.mktemp("d") / "c.dat", counts(scene()))
    header = path.with_suffix(".hdr") if envi else path
    content = bytearray(header.read_bytes())
    for position, byte in changes:
        content[position % len(content)] = byte
    header.write_bytes(content)
    try:
        assert len(measure(path, wavelengths=None if envi else NM).table) == 2
    except InputError as error:
        assert "c.dat" in str(error) or "c.hdr" in str(error)


def test_a_vrt_of_local_files(tmp_path, expected):
    source = write_tiff(tmp_path / "c.tif", scene(), NM)
    rasterio.shutil.copy(source, tmp_path / "c.vrt", driver="VRT")
    assert_same(measure(tmp_path / "c.vrt"), expected)
    assert source in open_cube([tmp_path / "c.vrt"], PLOTS, Settings())[0].rasters[0].files


@pytest.mark.parametrize("kind", ["/vsicurl/{}", "{}", "WMS:{}", "nested", "service", "mask", "direct"])
def test_a_raster_that_points_to_a_server_never_reaches_it(tmp_path, monkeypatch, kind):
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    source, path = write_tiff(tmp_path / "c.tif", scene(), NM), tmp_path / "c.vrt"
    rasterio.shutil.copy(source, path, driver="VRT")
    local = path.read_text()
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/c.tif"
        remote = local.replace('relativeToVRT="1">c.tif', 'relativeToVRT="0">{}')
        if kind == "direct":
            path = url
        elif kind == "nested":
            source.write_text(remote.replace("{}", url))
        elif kind == "service":
            source.write_text(f"<GDAL_WMTS><GetCapabilitiesUrl>{url}</GetCapabilitiesUrl></GDAL_WMTS>")
        elif kind == "mask":
            (tmp_path / "c.tif.msk").write_text(remote.replace("{}", url))
        else:
            path.write_text(remote.replace("{}", kind.format(url)))
        with pytest.raises(InputError):
            measure(path)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.fixture
def windows(monkeypatch):
    """Every window that is read."""
    seen, read = [], Raster.read
    monkeypatch.setattr(Raster, "read", lambda self, *args: seen.append(args[0]) or read(self, *args))
    return seen


def test_far_plots_on_a_huge_sparse_mosaic_read_little(tmp_path, windows):
    profile = {
        "count": 2,
        "height": 60_000,
        "width": 60_000,
        "dtype": "uint16",
        "crs": CRS,
        "transform": GRID,
    }
    with rasterio.open(tmp_path / "c.tif", "w", **profile, tiled=True, sparse_ok=True, bigtiff="yes") as file:
        for corner in (0, 59_000):
            file.write(uniform([500, 4500], "uint16"), window=Window(corner, corner, 32, 24))
    near, far = shapely.box(0, 0, 32, 24), shapely.box(59_000, 59_000, 59_032, 59_024)
    plots = plots_at(near, far, shapely.MultiPolygon([near, far]))
    table = measure(tmp_path / "c.tif", plots, wavelengths="670,800", save_layers=tmp_path / "out").table
    assert table.hsi_ndvi.tolist() == pytest.approx([0.8] * 3)
    assert sum(window.width * window.height for window in windows) < 1e6
    assert (tmp_path / "out" / "hsi_mask.tif").stat().st_size < 2e6


@pytest.mark.parametrize("layout", [{}, {"compress": "packbits"}, {"compress": "packbits", "tiled": True}])
def test_a_whole_field_is_read_in_bounded_pieces(tmp_path, windows, layout):
    path = write_tiff(tmp_path / "c.tif", uniform([500, 4500], "uint16", 1500, 1500), [670, 800], **layout)
    assert measure(path, plots_at((0, 0, 1500, 1500))).table.qc_hsi_pixels[0] == 1500**2
    assert max(window.width * window.height for window in windows) <= 1.05 * 2**20


@pytest.mark.parametrize("halo", [0, 4])
def test_each_compressed_block_is_read_once(tmp_path, windows, halo):
    path = write_tiff(
        tmp_path / "c.tif", uniform([500, 4500], "uint16", 1200, 1200), [670, 800], compress="lzw", tiled=True
    )
    plots = plots_at(*((x, y, x + 90, y + 90) for x in range(0, 1100, 100) for y in range(0, 1100, 100)))
    mosaic, _ = open_cube([path], plots, Settings())
    windows.clear()
    assert {plot for plot, _ in mosaic.map(lambda piece: None, halo=halo)} == set(range(len(plots)))
    reads = np.zeros((5, 5), int)
    for (top, bottom), (left, right) in (window.toranges() for window in windows):
        reads[top // 256 : (bottom + 255) // 256, left // 256 : (right + 255) // 256] += 1
    assert (reads == 1).all()


@given(seed=st.integers(0, 9999), halo=st.integers(0, 40), blocks=st.sampled_from([TILES, {"blockysize": 3}]))
def test_halos_hold_the_pixels_of_neighbouring_cells(tmp_path_factory, seed, halo, blocks):
    random, values = np.random.default_rng(seed), counts(scene(70, 75)[[2, 7]])
    path = write_tiff(tmp_path_factory.mktemp("h") / "c.tif", values, [670, 800], compress="lzw", **blocks)
    corners = random.integers(0, 60, (4, 2))
    plots = plots_at(*map(tuple, np.hstack([corners, corners + random.integers(1, 40, (4, 2))]).tolist()))
    mosaic, _ = open_cube([path], plots, Settings())
    seen = np.zeros((4, 70, 75), int)
    with mock.patch.object(cells, "_CELL_SIDE", 16):
        found = mosaic.map_cells(lambda cell: list(cell.pieces()), halo=halo, workers=3)
        for piece in (piece for pieces in found for piece, _ in pieces):
            at = piece.window.toslices()
            assert piece.valid.all()
            assert np.array_equal(piece.values.transpose(2, 0, 1), values[:, *at])
            seen[piece.plot][at] += piece.inside
    for own, outline in zip(seen, plots.geometry, strict=True):
        assert np.array_equal(own, rasterio.features.geometry_mask([outline], (70, 75), GRID, invert=True))
