"""Texture against scikit-image, and between pixel sizes."""

import numpy as np
import pytest
import shapely
from camera_files import GRID, NAMES, measure, rows_of, write
from hypothesis import given, settings
from hypothesis import strategies as st
from raster_files import plots_at
from rasterio.transform import Affine
from scipy.ndimage import gaussian_filter
from skimage.color import rgb2gray
from skimage.feature import graycomatrix, graycoprops
from skimage.transform import downscale_local_mean

from uavlai import InputError
from uavlai.methods.geometry.pixels import flat_view
from uavlai.methods.vegetation.texture import MEASURES, Grey, cell_sums

RGB = [f"rgb_texture_{name}" for name in MEASURES]
PLOT = plots_at((3, 5, 63, 45), grid=GRID)


def peer(grey, inside=True):
    """Cells outside the plot get a 33rd level, which is cut from the matrix."""
    levels = np.where(inside, np.minimum(grey * 32 + 1e-9, 31), 32).astype("uint8")
    matrix = graycomatrix(levels, [1], np.arange(4) * np.pi / 4, 33, symmetric=True)[:32, :32]
    return [graycoprops(matrix, name).mean() for name in MEASURES]


def picture(rows=48, cols=64, blur=1.0):
    noise = gaussian_filter(np.random.default_rng(1).normal(size=(3, rows, cols)), (2, blur, blur))
    return (120 + 40 * noise / noise.std()).clip(1, 255).astype("uint8")


def grey_of(colours):
    return rgb2gray(colours.transpose(1, 2, 0) / 256)


@pytest.mark.parametrize("cell", [1, 2, 4])
@pytest.mark.parametrize("profile", [{}, {"tiled": True, "blockxsize": 16, "blockysize": 16}])
def test_colour_equals_scikit_image(tmp_path, cell, profile):
    table = measure(
        rgb=write(tmp_path / "a.tif", picture(), **profile), plots=PLOT, texture=0.05 * cell
    ).table
    expected = peer(downscale_local_mean(grey_of(picture())[5:45, 3:63], cell))
    np.testing.assert_allclose(table[RGB].iloc[0], expected, rtol=1e-10)


def test_tiles_and_cells_that_cut_pixels(tmp_path):
    tiles = [
        write(tmp_path / "a.tif", picture()[..., :29]),
        write(tmp_path / "b.tif", picture()[..., 29:], at=(29, 0)),
    ]
    halves = grey_of(picture())[5:45, 3:63].repeat(2, axis=0).repeat(2, axis=1)
    table = measure(rgb=tiles, plots=PLOT, texture=0.125).table
    np.testing.assert_allclose(table[RGB].iloc[0], peer(downscale_local_mean(halves, 5)), rtol=1e-10)


def test_a_cube_in_a_slanted_plot(tmp_path):
    outline, values = shapely.Polygon([(10.2, 1.1), (60, 9.3), (50.4, 46.2), (2, 35.7)]), rows_of(noise=0.1)
    table = measure(
        write(tmp_path / "c.tif", values, NAMES), plots_at(outline, grid=GRID), texture=True
    ).table
    inside = shapely.contains_xy(outline, *np.meshgrid(np.arange(64) + 0.5, np.arange(48) + 0.5))
    found = table.filter(like="hsi_texture").iloc[0]
    np.testing.assert_allclose(found, peer(values[4].astype(float), inside), rtol=1e-10)


def test_flights_of_other_pixel_sizes_compare(tmp_path):
    fine, found = picture(300, 300, blur=5), []
    plot = plots_at((0, 0, 60, 60), grid=GRID)
    for size in (1, 2, 5):
        grid = Affine(0.01 * size, 0, GRID.c, 0, -0.01 * size, GRID.f)
        coarse = downscale_local_mean(fine, (1, size, size)).round().astype("uint8")
        path = write(tmp_path / f"{size}.tif", coarse, transform=grid)
        found.append(measure(rgb=path, plots=plot, texture=True).table[RGB].iloc[0])
    np.testing.assert_allclose(found[1:], [found[0]] * 2, rtol=0.05)


def test_what_does_not_compare_is_flagged(tmp_path):
    path, plots = write(tmp_path / "a.tif", picture()), plots_at((0, 0, 40, 40), (50, 0, 53, 3), grid=GRID)
    assert measure(rgb=path, plots=plots, texture=0.02).table.qc_flags.str.contains("texture_coarse").all()
    table = measure(rgb=path, plots=plots, texture=0.1).table
    assert (
        table.qc_flags.str.contains("rgb_texture").tolist() == table[RGB[0]].isna().tolist() == [False, True]
    )
    with pytest.raises(InputError, match="Setting texture"):
        measure(rgb=path, texture="5 cm")


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.floats(1, 7), st.floats(1, 7), st.integers(0, 9), st.integers(0, 9))
def test_cells_lose_no_grey(down, across, top, left):
    values = picture(12, 17).transpose(1, 2, 0)
    inside = values[..., 0] > 100
    sums = cell_sums(
        flat_view(values), inside, Grey((0, 1, 2), (1.0, 1.0, 1.0, 0.0)), (top, left), (down, across)
    )[2]
    assert sums.sum(axis=(1, 2)) * down * across == pytest.approx([values[inside].sum(), inside.sum()])
