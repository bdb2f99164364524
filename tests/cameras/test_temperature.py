"""A thermal band stays out of reflectance, and gives the canopy's temperature."""

import numpy as np
import pytest
from camera_files import GRID, NAMES, REDEDGE_NM, assert_right, band_files, measure, rows_of, write
from raster_files import counts
from rasterio.transform import Affine
from scipy.ndimage import gaussian_filter

from uavlai.methods.vegetation.temperature import canopy_temperature, warmth

CELSIUS = rows_of([24], [38], noise=0)
CENTIKELVIN = (CELSIUS + 273.15) * 100


def assert_temperatures(features):
    assert_right(features)
    np.testing.assert_allclose(
        features.table[["hsi_temperature", "hsi_temperature_plot"]], [[24, 31]] * 2, atol=0.02
    )


@pytest.mark.parametrize("stored", [CELSIUS, CELSIUS + 273.15, CENTIKELVIN, CENTIKELVIN / 32768])
def test_every_usual_unit(tmp_path, stored):
    assert_temperatures(measure(write(tmp_path / "c.tif", np.vstack([rows_of(), stored]), [*NAMES, "LWIR"])))


@pytest.mark.parametrize(
    ("names", "nm"), [([*NAMES, "LWIR"], REDEDGE_NM), (None, [*REDEDGE_NM, 11000])], ids=["five", "six"]
)
def test_whole_numbers_with_a_list_of_wavelengths(tmp_path, names, nm):
    path = write(tmp_path / "c.tif", np.vstack([counts(rows_of(), 32768), counts(CENTIKELVIN, 1)]), names)
    assert_temperatures(measure(path, wavelengths=nm, reflectance_scale=32768))


@pytest.mark.parametrize("step", [1, 4])
def test_a_thermal_file_on_any_grid(tmp_path, step):
    grid = Affine(GRID.a * step, 0, GRID.c, 0, GRID.e * step, GRID.f)
    thermal = write(tmp_path / "a_lwir.tif", counts(CENTIKELVIN[:, ::step, ::step], 1), transform=grid)
    assert_temperatures(measure([thermal, *band_files(tmp_path, "a_{}.tif", NAMES)]))


def test_gaps_in_temperature_cost_no_reflectance(tmp_path):
    values = np.vstack([rows_of(), CELSIUS])
    values[5, :24, :32] = -10000
    table = measure(write(tmp_path / "c.tif", values, [*NAMES, "Thermal IR"], nodata=-10000)).table
    assert table.qc_flags.tolist() == ["hsi_partial_temperature", ""]
    assert (table.qc_hsi_coverage.tolist(), table.hsi_temperature.tolist()) == ([1, 1], [24, 24])


def test_raw_counts_are_no_temperature(tmp_path):
    features = measure(write(tmp_path / "c.tif", np.vstack([rows_of(), CELSIUS * 200]), [*NAMES, "LWIR"]))
    assert_right(features)
    assert "hsi_temperature" not in features.table
    assert any("thermal band" in note for note in features.run["notes"])


def test_a_blurred_thermal_band_is_flagged(tmp_path):
    values = np.vstack([rows_of(), gaussian_filter(CELSIUS, (0, 4, 4))])
    table = measure(write(tmp_path / "c.tif", values, [*NAMES, "LWIR"])).table
    assert (table.hsi_temperature > 26).all()
    assert set(table.qc_flags) == {"hsi_mixed_temperature"}


@pytest.mark.parametrize("soil", [20, 24, 25, 40])
def test_sharp_images_are_not_flagged_whatever_the_contrast(soil):
    random = np.random.default_rng(0)
    plant = gaussian_filter(random.normal(size=(60, 60)), 2) > 0
    celsius = np.where(plant, 24, soil) + random.normal(0, 0.7, plant.shape)
    assert canopy_temperature(celsius[plant], warmth(celsius, plant)) == (pytest.approx(24, abs=0.1), False)
