"""What lies beside a raster, and the rarer things that its header can say."""

import numpy as np
import pyproj
import pytest
import rasterio.shutil
from raster_files import (
    CRS,
    GRID,
    NM,
    assert_same,
    counts,
    measure,
    plots_at,
    scene,
    spectra,
    write_envi,
    write_tiff,
)

import uavlai
from uavlai.readers.rasters.file import open_file


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return measure(write_tiff(tmp_path_factory.mktemp("clean") / "c.tif", scene(), NM))


@pytest.mark.parametrize("name", ["c.prj", "c.PRJ", "c.tif.prj"])
def test_a_prj_gives_the_crs(tmp_path, expected, name):
    (tmp_path / name).write_text(pyproj.CRS(CRS).to_wkt("WKT1_ESRI"))
    assert_same(measure(write_tiff(tmp_path / "c.tif", scene(), NM, crs=None)), expected)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_every_file_that_is_read_is_listed_even_through_a_vrt(tmp_path):
    tile = write_tiff(
        tmp_path / "c.png", counts(scene()[:3], 255, "uint8"), driver="PNG", transform=None, crs=None
    )
    np.savetxt(tmp_path / "c.pngw", [GRID.a, 0, 0, GRID.e, GRID.c, GRID.f])
    (tmp_path / "c.prj").write_text(pyproj.CRS(CRS).to_wkt())
    (tmp_path / "c.txt").write_text("not read")
    rasterio.shutil.copy(tile, tmp_path / "all.vrt", driver="VRT")
    names = {file.name for file in open_file(tmp_path / "all.vrt").files}
    assert names - {"c.png.aux.xml"} == {"all.vrt", "c.png", "c.pngw", "c.prj"}


def test_a_colour_that_means_no_data(tmp_path):
    picture = counts(scene()[[2, 1, 0]], 900, "uint8")
    picture[:, :, :8] = np.reshape([255, 0, 255], (3, 1, 1))
    picture[0, :, 8:12] = 255
    mosaic = write_tiff(tmp_path / "c.tif", picture, tags={"NODATA_VALUES": "255 0 255"})
    assert uavlai.extract(plots_at((0, 0, 32, 24)), rgb=mosaic).table.qc_rgb_coverage[0] == 0.75


@pytest.mark.parametrize("compress", ["none", "deflate"])
def test_half_floats(tmp_path, compress):
    halves = scene().astype("float16").astype("float32")
    halves[:, :4] = -9999
    half = write_tiff(tmp_path / "half.tif", halves, NM, nbits=16, nodata=-9999, compress=compress)
    assert_same(measure(half), measure(write_tiff(tmp_path / "single.tif", halves, NM)))


UNITS = {
    "Micrometers": NM / 1e3,
    "Millimeters": NM / 1e6,
    "cm": NM / 1e7,
    "Meters": NM / 1e9,
    "Angstroms": NM * 10,
    "Wavenumber": 1e7 / NM,
    "GHz": 299_792_458 / NM,
    "MHz": 299_792_458e3 / NM,
    "Unknown": NM,
}


@pytest.mark.parametrize("unit", UNITS)
def test_every_unit_of_wavelength(tmp_path, expected, unit):
    cube = write_envi(tmp_path / "c.img", counts(scene()), UNITS[unit], wavelength_units=unit)
    rasterio.shutil.copy(cube, tmp_path / "copy.tif", driver="GTiff")
    bare = write_tiff(tmp_path / "bare.tif", scene())
    for found in (
        measure(cube),
        measure(tmp_path / "copy.tif"),
        measure(bare, wavelengths=tmp_path / "c.hdr"),
    ):
        assert list(found.layers["band_mean"]) == list(expected.layers["band_mean"])
        np.testing.assert_allclose(spectra(found), spectra(expected), atol=1e-6)
