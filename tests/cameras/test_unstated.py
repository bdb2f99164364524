"""What a delivery leaves unsaid: fill values, its scale, and which extra band it holds."""

from itertools import permutations

import numpy as np
import pytest
from camera_files import (
    GRID,
    LEAF,
    NAMES,
    NDRE,
    NDVI,
    REDEDGE_NM,
    ROWS,
    SOIL,
    assert_right,
    band_files,
    measure,
    rows_of,
    write,
)
from raster_files import counts, plots_at
from scipy.ndimage import gaussian_filter

from uavlai import InputError
from uavlai.methods.vegetation.plausibility import odd_pixels, odd_plants, out_of_order


@pytest.mark.parametrize(
    ("band", "fill", "stacked"),
    [(2, -1, False), (2, 0, False), (3, 0, True), (4, 0, False), (2, 65535, False)],
)
def test_a_gap_in_one_band_is_no_data(tmp_path, band, fill, stacked):
    values = counts(rows_of(), 32768) if fill > 0 else rows_of()
    values[band, 4:14, :32] = fill
    cube = (
        write(tmp_path / "c.tif", values, NAMES) if stacked else band_files(tmp_path, "{}.tif", NAMES, values)
    )
    table = measure(cube).table
    np.testing.assert_allclose(table[["hsi_ndvi", "hsi_ndre"]], [[NDVI, NDRE]] * 2, atol=0.005)
    assert table.qc_hsi_coverage.tolist() == [0.75, 1]
    assert table.qc_flags.tolist() == ["hsi_partial_coverage", ""]


def test_dark_readings_clipped_at_zero_are_data(tmp_path):
    values = rows_of()
    values[2, ROWS] = np.random.default_rng(0).normal(0.01, 0.01, ROWS.sum()).clip(0)
    assert measure(band_files(tmp_path, "{}.tif", NAMES, values)).table.qc_hsi_coverage.tolist() == [1, 1]


@pytest.mark.parametrize("leaf", [0.42 * LEAF, [0.02, 0.05, 0.03, 0.09, 0.16]])
def test_a_dark_crop_times_32768_does_not_pass_for_10000(tmp_path, leaf):
    values = counts(rows_of(leaf, [0.03, 0.04, 0.05, 0.06, 0.07]), 32768)
    assert measure(write(tmp_path / "c.tif", values, NAMES)).table.qc_flags.str.contains("in_doubt").all()


def test_a_named_camera_is_never_taken_to_be_on_10000_without_a_flag(tmp_path):
    dim = write(tmp_path / "c.tif", counts(rows_of() / 4, 32768), NAMES)
    assert set(measure(dim, camera="rededge-mx").table.qc_flags) == {"hsi_scale_in_doubt"}
    assert set(measure(dim, camera="rededge-mx", reflectance_scale=32768).table.qc_flags) == {"hsi_dim"}


@pytest.mark.parametrize(("band", "move"), [(4, (0, 1)), (2, (-2, 1)), (1, (3, 3)), (4, (0, 0))])
def test_a_band_that_lies_beside_the_others_is_flagged(tmp_path, band, move):
    share = (0.5 + 3 * gaussian_filter(np.random.default_rng(0).normal(size=(100, 100)), 2)).clip(0, 1)
    values = np.float32(np.multiply.outer(LEAF - SOIL, share) + SOIL[:, None, None])
    values[band] = np.roll(values[band], move, (0, 1))
    flags = measure(
        write(tmp_path / "c.tif", values, NAMES), plots_at((0, 0, 100, 100), grid=GRID)
    ).table.qc_flags
    assert ("hsi_bands_apart" in flags[0]) == any(move)


def test_unnamed_band_files_may_end_in_a_thermal_one(tmp_path):
    files = band_files(tmp_path, "{}.tif", "uvwxyz", rows_of([*LEAF, 24], [*SOIL, 38], noise=0))
    table = measure(files, wavelengths=[*REDEDGE_NM, 11_000]).table
    np.testing.assert_allclose(table[["hsi_ndvi", "hsi_temperature"]], [[NDVI, 24]] * 2, atol=0.005)


def test_a_sixth_band_may_be_the_panchromatic_one(tmp_path):
    assert_right(measure(write(tmp_path / "c.tif", np.insert(rows_of(), 2, 0.15, axis=0)), camera="altum-pt"))


@pytest.mark.parametrize("fill", [-999, 255, -1])
def test_a_far_fill_value_in_a_map_is_no_data(tmp_path, fill):
    values = rows_of([0.8], [0.2])
    values[0, 4:14, :32] = fill
    table = measure(raster={"ndvi": write(tmp_path / "m.tif", values)}).table
    np.testing.assert_allclose(table.ndvi_mean, 0.5, atol=0.005)
    assert table.qc_flags.tolist() == ["ndvi_partial_coverage", ""]


def test_a_missing_operator_is_a_fault_of_the_formula(tmp_path):
    with pytest.raises(InputError, match="formula '2N'"):
        measure(write(tmp_path / "c.tif", rows_of(), NAMES), index=["twice=2N"])


@pytest.mark.parametrize("fill", [-1, 10_000, 1.0], ids=["minus one", "white", "white as a fraction"])
def test_a_surround_of_one_value_in_every_band_is_no_data(tmp_path, fill):
    values = rows_of() if fill == 1 else counts(rows_of(), dtype="int16")
    values[:, 4:14, :32] = fill
    table = measure(write(tmp_path / "c.tif", values), wavelengths=REDEDGE_NM).table
    assert table.qc_hsi_coverage.tolist() == [0.75, 1]


@pytest.mark.parametrize("soil_share", [0.08, 0.5, 1])
@pytest.mark.parametrize("first", [0, 1], ids=["five bands", "four bands"])
def test_every_wrong_order_of_unnamed_bands_shows(soil_share, first):
    is_soil, nm = np.arange(1000)[:, None] < 1000 * soil_share, np.array(REDEDGE_NM[first:], float)
    pixels = (np.where(is_soil, SOIL, LEAF) * np.random.default_rng(0).normal(1, 0.02, (1000, 5)))[:, first:]
    passed = [
        order
        for order in map(list, permutations(range(len(nm))))
        if not out_of_order(pixels[:, order], nm)
        and odd_pixels(pixels[:, order], nm).mean() <= 0.25
        and not (soil_share < 1 and odd_plants(LEAF[None, first:][:, order], nm))
    ]
    assert passed == [list(range(len(nm)))]


def test_green_and_red_swapped_are_flagged(tmp_path):
    table = measure(write(tmp_path / "c.tif", rows_of()[[2, 1, 3, 4]]), camera="mavic-3m").table
    assert table.qc_flags.str.contains("hsi_odd_spectrum").all()
