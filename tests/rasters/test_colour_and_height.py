import numpy as np
import pyproj
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from raster_files import CRS, GRID, LEAF, NM, PLOTS, measure, moved, plots_at, scene, uniform, write_tiff
from rasterio.enums import ColorInterp

import uavlai
from uavlai import InputError, Settings
from uavlai.readers.rasters.channels import scaled_bands
from uavlai.readers.rasters.elevation import heights, open_elevation, sample_heights
from uavlai.readers.rasters.orthomosaic import open_orthomosaic
from uavlai.readers.rasters.preview import preview

WHOLE = plots_at((0, 0, 32, 24))
PICTURE = np.random.default_rng(0).integers(1, 250, (3, 24, 32)).astype("uint8")


def counted_colours(path, plots=WHOLE):
    mosaic = open_orthomosaic([path], plots, Settings())
    pixels = np.concatenate([rgb for _, rgb in mosaic.map(lambda piece: scaled_bands(piece)[piece.inside])])
    return pixels, mosaic.coverage[0]


@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize(
    ("dtype", "white"),
    [
        ("uint8", 255),
        ("uint16", 65535),
        ("uint16", 255),
        ("float32", 255),
        ("float32", 1),
        ("float32", 65535),
    ],
)
def test_colours_are_on_one_scale(tmp_path, dtype, white, interleave):
    stored = (PICTURE * (white / 255)).astype(dtype)
    pixels, _ = counted_colours(
        write_tiff(tmp_path / "c.tif", stored, photometric="minisblack", interleave=interleave)
    )
    np.testing.assert_allclose(pixels, PICTURE.reshape(3, -1).T, atol=1e-3)


@pytest.mark.parametrize(
    "kind", ["tagged", "undefined", "uint16", "float", "mask", "black", "white", "nan", "lowest"]
)
def test_transparent_and_filled_pixels_are_no_data(tmp_path, kind):
    opaque = np.tile(np.arange(32) < 16, (24, 1))
    rgba = np.concatenate([PICTURE, 255 * opaque[None]]).astype("uint8")
    values, options = {
        "tagged": (rgba, {"photometric": "rgb", "alpha": "yes"}),
        "undefined": (rgba, {"photometric": "rgb", "alpha": "unspecified"}),
        "uint16": (rgba.astype("uint16") * 257, {}),
        "float": (rgba.astype("float32"), {}),
        "mask": (PICTURE, {"then": lambda file: file.write_mask(opaque)}),
        "black": (PICTURE * opaque, {}),
        "white": (np.where(opaque, PICTURE, 255), {"nodata": 255}),
        "nan": (np.where(opaque, PICTURE, np.nan).astype("float32"), {}),
        "lowest": (np.where(opaque, PICTURE.astype("float32"), -3.4e38), {}),
    }[kind]
    pixels, coverage = counted_colours(write_tiff(tmp_path / "c.tif", values, **options))
    np.testing.assert_allclose(pixels, PICTURE[:, opaque].T, atol=1e-3)
    assert coverage == 0.5


@pytest.mark.parametrize(
    ("nodata", "colour"), [(255, [255, 200, 90]), (255, [90, 255, 255]), (0, [0, 80, 0])]
)
def test_a_pixel_with_the_no_data_value_in_some_channels_counts(tmp_path, nodata, colour):
    pixels, coverage = counted_colours(
        write_tiff(tmp_path / "c.tif", uniform(colour, "uint8"), nodata=nodata)
    )
    assert (coverage, pixels[0].tolist()) == (1, colour)


def test_a_plot_wholly_under_untagged_transparency(tmp_path):
    path = write_tiff(
        tmp_path / "c.tif", uniform([90, 80, 60, 0], "uint8"), photometric="rgb", alpha="unspecified"
    )
    assert uavlai.clip(WHOLE, "P0", rgb=path).isnull().all()


def test_channels_follow_their_tags(tmp_path):
    def blue_first(file):
        file.colorinterp = [ColorInterp.blue, ColorInterp.green, ColorInterp.red]

    path = write_tiff(tmp_path / "c.tif", uniform([10, 20, 30], "uint8"), then=blue_first)
    assert counted_colours(path)[0][0].tolist() == [30, 20, 10]


@pytest.mark.parametrize(("bands", "message"), [(1, "--dsm"), (5, "--cube")])
def test_what_is_not_a_colour_picture(tmp_path, bands, message):
    with pytest.raises(InputError, match=message):
        counted_colours(write_tiff(tmp_path / "c.tif", scene()[:bands]))


@pytest.mark.parametrize(
    "layout", [{}, {"tiled": True, "blockxsize": 16, "blockysize": 16}, {"compress": "lzw"}]
)
def test_halos_give_neighbours_and_count_nothing_twice(tmp_path, layout):
    picture = np.random.default_rng(1).integers(1, 250, (3, 700, 40)).astype("uint8")
    mosaic = open_orthomosaic(
        [write_tiff(tmp_path / "c.tif", picture, **layout)], plots_at((3, 3, 37, 690)), Settings()
    )
    shifted = mosaic.map(
        lambda piece: np.roll(scaled_bands(piece), (2, -2), (0, 1))[piece.inside].sum(), halo=2
    )
    assert sum(total for _, total in shifted) == picture[:, 1:688, 5:39].sum()


def test_a_preview_is_thinned_and_placed(tmp_path):
    (raster,) = open_orthomosaic([write_tiff(tmp_path / "c.tif", PICTURE)], WHOLE, Settings()).rasters
    piece = preview(raster, 10, (GRID.c + 0.5, GRID.f - 6, GRID.c + 99, GRID.f))
    assert np.array_equal(scaled_bands(piece), PICTURE[:, 1::3, 3::3].transpose(1, 2, 0))
    assert tuple(piece.transform)[:6] == (0.75, 0, GRID.c + 0.5, 0, -0.75, GRID.f)


def slope(x, y):
    return 300 + 0.5 * (x - GRID.c) - 0.25 * (y - GRID.f)


SLOPE = slope(*np.meshgrid(GRID.c + 0.25 * np.arange(0.5, 32), GRID.f - 0.25 * np.arange(0.5, 24)))[None]


@given(st.floats(0.2, 7.8), st.floats(0.2, 5.8))
def test_heights_between_pixel_centres_in_any_crs(tmp_path_factory, east, south):
    surface = open_elevation([write_tiff(tmp_path_factory.mktemp("z") / "z.tif", SLOPE)], WHOLE, Settings())
    x, y = np.array([GRID.c + east, GRID.c - 1]), np.full(2, GRID.f - south)
    degrees = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform(x, y)
    np.testing.assert_allclose(
        sample_heights(surface, *degrees, 4326), [slope(x[0], y[0]), np.nan], atol=1e-4
    )


def _states(**attributes):
    return lambda file: [setattr(file, name, [value]) for name, value in attributes.items()]


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (SLOPE / 0.3048, {"then": _states(units="ft")}),
        (SLOPE * 3937 / 1200, {"crs": "EPSG:32616+6360"}),
        (((SLOPE - 300) * 1000).round().astype("int16"), {"then": _states(scales=0.001, offsets=300)}),
    ],
)
def test_heights_are_in_metres(tmp_path, values, options):
    clip = uavlai.clip(WHOLE, "P0", dsm=write_tiff(tmp_path / "z.tif", values, **options))
    np.testing.assert_allclose(clip, SLOPE[0], atol=1e-3)


@pytest.mark.parametrize("fill", [0, -999, -9999, -32767, -3.4e38, np.nan])
def test_undeclared_fill_is_no_height(tmp_path, fill):
    values = SLOPE.astype("float32")
    values[..., 16:] = fill
    assert uavlai.clip(WHOLE, "P0", dsm=write_tiff(tmp_path / "z.tif", values)).coverage == 0.5


def test_zero_is_a_height_on_a_surface_near_zero(tmp_path):
    values = np.maximum(SLOPE - 302, 0)
    assert uavlai.clip(WHOLE, "P0", dsm=write_tiff(tmp_path / "z.tif", values)).coverage == 1


def test_heights_from_overlapping_files_cover_the_ground_once(tmp_path):
    files = [
        write_tiff(tmp_path / "a.tif", SLOPE[..., :20]),
        write_tiff(tmp_path / "b.tif", SLOPE[..., 12:], transform=moved(GRID, 12, 0)),
    ]
    surface = open_elevation(files, WHOLE, Settings())
    pieces = surface.map(lambda piece: [*piece.centres(piece.inside), heights(piece)[piece.inside]])
    x, y, z = np.hstack([found for _, found in pieces])
    assert len(z) == 24 * 32
    np.testing.assert_allclose(z, slope(x, y), atol=1e-4)


def test_a_clip_of_a_cube(tmp_path):
    path = write_tiff(tmp_path / "c.tif", scene()[::-1], NM[::-1])
    clip = uavlai.clip(PLOTS, "P1", cube=path)
    assert clip.dims == ("wavelength", "y", "x")
    assert clip.wavelength.values.tolist() == NM.tolist()
    assert clip.sel(wavelength=800, x=GRID.c + 5.125, y=GRID.f - 2.625) == pytest.approx(scene()[7, 10, 20])
    assert clip[0].count() == measure(path).table.qc_hsi_pixels[1]
    assert pyproj.CRS(clip.crs).to_epsg() == 32616


def test_a_clip_across_tiles_and_off_the_edge(tmp_path):
    files = [
        write_tiff(tmp_path / "a.tif", PICTURE[..., :10]),
        write_tiff(tmp_path / "b.tif", PICTURE[..., 10:], transform=moved(GRID, 10, 0)),
    ]
    clip = uavlai.clip(plots_at((-4, 0, 28, 24)), "P0", rgb=files)
    assert np.array_equal(clip[..., 4:], PICTURE[..., :28])
    assert clip[..., :4].isnull().all()
    assert (clip.band.values.tolist(), clip.coverage) == (["red", "green", "blue"], 0.875)


def test_a_clip_on_a_rotated_grid_has_coordinates_by_pixel(tmp_path):
    grid = rasterio.Affine(0.2, 0.15, GRID.c, 0.15, -0.2, GRID.f)
    path = write_tiff(tmp_path / "c.tif", uniform(LEAF), NM, transform=grid)
    clip = uavlai.clip(plots_at((0, 0, 4, 4), grid=grid), "P0", cube=path)
    assert [clip.xc[0, 0] - GRID.c, clip.yc[0, 0] - GRID.f] == pytest.approx([0.175, -0.025])


def test_clips_that_cannot_be_made(tmp_path):
    path = write_tiff(tmp_path / "c.tif", scene(), NM)
    plots = plots_at((0, 0, 4, 4), (90, 0, 94, 4), (0, 0, 10_000, 10_000))
    for plot, message in (("P9", "The plots are: .*P0"), ("P1", "lies outside"), ("P2", "limit is 2 GB")):
        with pytest.raises(InputError, match=message):
            uavlai.clip(plots, plot, cube=path)
    with pytest.raises(InputError, match="exactly one"):
        uavlai.clip(plots, "P0", cube=path, rgb=path)
