from dataclasses import replace

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from raster_files import moved
from scipy import ndimage

from uavlai.methods.alignment.cells import grid_sums
from uavlai.methods.alignment.fit import VIEW_MARGIN_M, fit_of_plots
from uavlai.methods.alignment.shift import LEAST_CONFIDENCE, find_shift
from uavlai.sensors.shift import measure_shift
from uavlai.sensors.source import Source
from uavlai.settings import Settings
from uavlai.simulation import Field, Flight, write_flight

CELL = 0.1


def ground(seed, shift_m=(0, 0), texture=0.2):
    """A patch of rows 0.9 m apart, with some texture that does not repeat."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(240, 240)), 1.5)
    scene = np.sin(2 * np.pi * np.arange(240) * CELL / 0.9) + texture * noise / noise.std()
    return ndimage.shift(scene, np.divide(shift_m, CELL))[None, 50:190, 50:190]


def with_noise(patch, seed):
    return patch + np.random.default_rng(seed).normal(0, 0.1, patch.shape)


def test_a_sample_is_shared_among_its_four_cells():
    weights, sums = grid_sums(np.array([0.25, 9]), np.array([1.5, 0]), np.array([[8.0, 1]]), (2, 3))
    assert weights.tolist() == [[0, 0.375, 0.375], [0, 0.125, 0.125]]
    assert (sums == 8 * weights).all()


@settings(max_examples=12)
@given(st.floats(-3, 3), st.floats(-3, 3))
def test_any_shift_of_rows_is_found_and_not_that_of_the_next_row(rows_m, columns_m):
    match = find_shift([with_noise(ground(0, (rows_m, columns_m)), 1)], [with_noise(ground(0), 2)], CELL)
    assert match.confidence >= LEAST_CONFIDENCE
    assert match[:2] == pytest.approx((rows_m, columns_m), abs=0.02)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("texture", [0, 0.2])
def test_rows_alone_give_no_shift(seed, texture):
    first, second = (with_noise(ground(n, texture=texture), 100 + n) for n in (seed, seed + 10))
    assert find_shift([first], [second], CELL).confidence < LEAST_CONFIDENCE


@pytest.mark.parametrize("value", [np.nan, 0.0, 0.7])
def test_empty_and_even_patches_give_no_shift(value):
    patch = np.full((1, 60, 60), value)
    assert find_shift([patch], [patch], CELL).confidence == 0


@pytest.mark.parametrize("degrees", [0, 0.3, 2.5])
def test_a_turned_flight_is_told_from_a_shifted_one(degrees):
    turned = ndimage.rotate(ground(0, (0.4, -1), texture=1), degrees, (1, 2), reshape=False, mode="nearest")
    match = find_shift([with_noise(turned, 1)], [with_noise(ground(0, texture=1), 2)], CELL)
    # The middles of the quarters lie 4.5 m from that of the ground that both show.
    assert match.warp_m == pytest.approx(4.5 * np.radians(degrees) * (degrees > 1), rel=0.35)


def grown_field(seed, shift_m=(0, 0), lean_m=0.0, crop=True, soil=0):
    """Greenness and brightness of soil that keeps its grain, under blotches of a crop that may lean."""
    grain, blotches = (
        ndimage.gaussian_filter(np.random.default_rng(number).normal(size=(240, 240)), blur)
        for number, blur in ((soil, 0.8), (1, 6))
    )
    leaf = crop * (ndimage.shift(blotches, (0, lean_m / CELL)) > 0)
    layers = [0.2 * leaf, np.where(leaf, 1, 5 + 2 * grain)]
    patch = np.array([ndimage.shift(layer, np.divide(shift_m, CELL))[50:190, 50:190] for layer in layers])
    return patch + np.random.default_rng(seed).normal(size=patch.shape) * [[[0.002]], [[0.1]]]


@settings(max_examples=6)
@given(st.floats(-2, 2), st.floats(-2, 2), st.booleans())
def test_the_soil_places_a_leaning_crop_and_ties_it_to_a_bare_field(rows_m, columns_m, sown):
    match = find_shift([grown_field(2, (rows_m, columns_m), 0.15)], [grown_field(3, crop=sown)], CELL)
    assert match.confidence >= LEAST_CONFIDENCE
    assert match[:2] == pytest.approx((rows_m, columns_m), abs=0.01)


def test_the_soil_places_a_crop_that_has_fallen_over():
    match = find_shift([grown_field(2, lean_m=0.45)], [grown_field(3)], CELL)
    assert match[:2] == pytest.approx((0, 0), abs=0.01) and match.lean_m == 0


def test_over_hoed_soil_a_lean_is_not_told_from_a_shift():
    match = find_shift([grown_field(2, lean_m=0.18, soil=5)], [grown_field(3)], CELL)
    assert match.error_m < match.columns_m == pytest.approx(0.18, abs=0.03)
    assert match.columns_m < match.lean_m


def surface(seed, shift_m=(0, 0), lean_m=0.0, soil=0, height_m=0.8):
    """The heights of such a field, on a slope 200 m above the sea."""
    greenness, brightness = grown_field(seed, shift_m, lean_m, soil=soil)
    slope = 200 + 0.05 * CELL * np.arange(len(greenness))
    return (slope + height_m * (greenness > 0.1) + 0.01 * brightness)[None].astype(np.float32)


@settings(max_examples=6)
@given(st.floats(-2, 2), st.floats(-2, 2))
def test_the_soils_relief_places_a_leaning_crop_in_heights(rows_m, columns_m):
    match = find_shift([surface(2, (rows_m, columns_m), 0.15)], [surface(3)], CELL, heights=True)
    assert match[:2] == pytest.approx((rows_m, columns_m), abs=0.02) and match.lean_m == 0


@pytest.mark.parametrize("height_m", [0.15, 0.8, 2])
def test_a_crop_falls_by_no_more_than_half_its_height(height_m):
    later, first = surface(2, (0, 0.3), soil=5, height_m=height_m), surface(3, height_m=height_m)
    match = find_shift([later], [first], CELL, heights=True)
    assert match.fall_m == pytest.approx((height_m - 0.04) / 2, abs=0.015)
    assert match.lean_m == min(match.fall_m, 0.25)


def plot_views(along, across):
    """Twelve plots of 30 x 15 cells with two rows each, whose crop lies this many cells off."""
    margin, vigour = round(VIEW_MARGIN_M / CELL), np.random.default_rng(0).uniform(0.5, 1, (12, 3, 3))
    rows, columns = (
        np.indices((31 + 2 * margin, 15 + 2 * margin)) - margin - np.array([[[along]], [[across]]])
    )
    sown = (rows % 40 < 31) & (np.abs(np.abs(columns % 20 - 7) - 4) <= 1)
    return with_noise(sown * vigour[:, (rows // 40 + 1).clip(0, 2), (columns // 20 + 1).clip(0, 2)], 0)


@settings(max_examples=15)
@given(st.integers(-6, 6), st.integers(-6, 6))
def test_the_middle_of_the_crop_is_found_in_one_picture(along, across):
    slope = 0.01 * np.arange(45)
    fit = fit_of_plots(plot_views(along, across) + slope, CELL)
    assert fit.offset_m == pytest.approx(np.multiply((along, across), CELL))


def test_neighbours_show_a_misfit_of_one_row_where_rows_are_evenly_spaced():
    rows, columns = np.indices((61, 46)) - round(VIEW_MARGIN_M / CELL) - np.array([[[0]], [[8]]])
    vigour = np.random.default_rng(0).normal(1, 0.13, (24, 4))
    views = ((rows % 40 < 31) & (np.abs(columns % 8 - 3.5) < 2)) * vigour[:, columns // 16]
    assert fit_of_plots(with_noise(views, 0), CELL).offset_m == pytest.approx((0, 0.8))


def test_a_few_fallen_plots_do_not_hide_a_small_misfit():
    views = np.concatenate([plot_views(0, 2)[:9], plot_views(0, -4)[9:]])
    assert fit_of_plots(views, CELL).nearby_m == pytest.approx(0.2)


def test_bare_soil_shows_no_middle():
    assert fit_of_plots(with_noise(np.zeros((12, 61, 45)), 1), CELL).offset_m is None


def test_a_move_is_harmless_until_a_row_leaves_its_plot():
    endless = (plot_views(0, 0)[:, 20:40].mean(axis=1, keepdims=True) > 0.25).repeat(61, axis=1) * 1.0
    assert fit_of_plots(endless, CELL).harmless_m == pytest.approx(2 * CELL)


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    field = Field(plots=6, columns=3, plot_length=4, margin=2, lai=(0.2, 0.6), height=0.2)
    flight = Flight(rgb_pixel=0.03, cube_pixel=0.06, bands=8, density=250)
    grown, later = replace(field, lai=(1, 2.5), height=0.45), replace(flight, shift=(0.24, -0.18), seed=1)
    folders = (tmp_path_factory.mktemp(name) for name in ("later", "first"))
    files = [
        write_flight(*both, folder, sensors=("rgb", "cube", "dsm", "las"))
        for both, folder in zip([(grown, later), (field, flight)], folders, strict=True)
    ]
    return *files, field.outlines()


def flown(sensor, path, plots):
    return {sensor: Source(sensor, [path], plots, Settings())}


@pytest.mark.parametrize("source", ["rgb", "cube", "dsm", "las"])
def test_a_planted_shift_of_a_simulated_crop_that_has_grown(flights, source):
    later, first, plots = flights
    shift = measure_shift(*(flown(source, files[source], plots.to_crs(4326)) for files in (later, first)))
    assert shift.source == source
    assert np.hypot(*np.subtract(shift.shift, (0.24, -0.18))) < 0.06


@pytest.mark.parametrize("source", ["cube", "dsm", "las"])
def test_flights_without_a_common_sensor_are_matched_by_their_crop(flights, source):
    later, first, plots = flights
    same = measure_shift(flown("rgb", later["rgb"], plots), flown("rgb", first["rgb"], plots))
    unlike = measure_shift(flown(source, later[source], plots), flown("rgb", first["rgb"], plots))
    assert unlike.agrees(same) and unlike.error_m < 0.2
    assert (unlike.source, unlike.against) == (source, "rgb")


def test_real_potato_flights(real_data, tmp_path):
    folder = real_data / "imagery" / "potato"
    plots = gpd.read_file(folder / "Data_Total.shp")
    bare, young, closed, leaning = sorted((folder / "MOSAIC").glob("*.tif"))

    def shift(flight, reference, **options):
        return measure_shift(flown("rgb", flight, plots), flown("rgb", reference, plots), **options)

    planted = tmp_path / "planted.tif"
    planted.write_bytes(closed.read_bytes())
    with rasterio.open(planted, "r+") as file:
        file.transform = moved(file.transform, 0.3 / file.res[0], 0)
    before, after = shift(closed, bare), shift(planted, bare)
    assert np.subtract(after.shift, before.shift) == pytest.approx((0.3, 0), abs=0.005)
    assert shift(young, bare).size_m < 0.03
    late = shift(leaning, closed, reference_m=before.shift)
    assert late.size_m < 0.03


def test_two_sensors_together_place_a_real_flight_whose_lean_cancels_its_shift(real_data, tmp_path):
    folder = real_data / "imagery" / "potato"
    plots, flight, reference = gpd.read_file(folder / "Data_Total.shp"), {}, {}
    for sensor, kind in (("rgb", "MOSAIC"), ("dsm", "DSM")):
        *_, closed, leaning = sorted((folder / kind).glob("*.tif"))
        (planted := tmp_path / leaning.name).write_bytes(leaning.read_bytes())
        with rasterio.open(planted, "r+") as file:
            file.transform = moved(file.transform, -0.12 / file.res[0], 0)
        flight |= flown(sensor, planted, plots)
        reference |= flown(sensor, closed, plots)
    assert measure_shift({"rgb": flight["rgb"]}, reference).hint_m == pytest.approx((-0.12, 0), abs=0.02)
    both = measure_shift(flight, reference)
    assert both.shift == pytest.approx((-0.12, 0), abs=0.02) and both.lean_m == 0
