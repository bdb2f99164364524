import geopandas as gpd
import numpy as np
import pytest
import rasterio
import rasterio.mask
from raster_files import measure, spectra

import uavlai
from uavlai import InputError, Settings
from uavlai.readers.rasters.envi import read_header
from uavlai.readers.rasters.raster import open_raster
from uavlai.readers.rasters.wavelengths import good_bands, stated_wavelengths


@pytest.fixture
def imagery(real_data):
    return real_data / "imagery"


def whole(path):
    raster = open_raster(path, Settings())
    return gpd.GeoDataFrame({"plot_id": ["all"]}, geometry=[raster.footprint], crs=raster.crs)


def test_headwall_band_means_equal_numpy(imagery):
    folder = imagery / "headwall-blueberry"
    cube, listed = folder / "Bax2_3385_2.tif", folder / "wavelengths_nm.txt"
    features = measure(cube, folder / "Bax2_3385.shp", wavelengths=listed)
    with rasterio.open(cube) as file:
        pixels, _ = rasterio.mask.mask(file, [features.table.geometry[1]], filled=False)
    pixels = pixels.reshape(326, -1).astype(float)
    np.testing.assert_allclose(spectra(features)[1], pixels.mean(axis=1), rtol=1e-9)
    np.testing.assert_allclose(spectra(features, "band_std")[1], pixels.std(axis=1), rtol=1e-6)
    assert features.table.qc_hsi_plant_pixels[1] == pixels[0].count()
    assert features.table.hsi_cover[1] > 0.95  # Nobody measured it, and the bushes have dark gaps.
    assert features.table.qc_flags.tolist() == ["hsi_no_data", ""]
    assert (
        measure(folder / "A2.tif", whole(folder / "A2.tif"), wavelengths=listed).table.qc_hsi_pixels[0] == 9
    )
    with pytest.raises(InputError, match="--wavelengths"):
        measure(cube, folder / "Bax2_3385.shp")


def test_every_way_to_store_wavelengths(imagery):
    folder = imagery / "wavelength-variants"
    for path in [*folder.glob("*.tif"), *folder.glob("*.hdr")]:
        raster = open_raster(path, Settings())
        if path.stem == "gdal_no_info":
            assert stated_wavelengths(raster) is None
            continue
        assert stated_wavelengths(raster)[1].round(3).tolist() == (
            [4000, 5000] if "stac" in path.stem else [400, 500]
        )
        assert good_bands(raster).tolist() == [not path.stem.startswith(("enmap", "envi_wl_fwhm")), True]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("headwall-ortho-retyped", None),
        ("resonon.bip", None),
        ("headwall-radiance-retyped", "holds radiance"),
        ("headwall-raw", "not georeferenced"),
    ],
)
def test_real_headers_over_made_up_data(tmp_path, imagery, name, message):
    header = tmp_path / f"{name}.hdr"
    header.write_bytes((imagery / "headers" / header.name).read_bytes().replace(b"11182", b"4"))
    entries = read_header(header)
    size = np.prod([int(entries[key]) for key in ("samples", "lines", "bands")])
    (np.full(size, 3000, "<u2") if entries["data type"] == "12" else np.full(size, 0.3, "<f4")).tofile(
        tmp_path / name
    )
    if message:
        with pytest.raises(InputError, match=message):
            measure(header)
        return
    means = spectra(measure(header, whole(header), preset="published"))
    assert means[0] == pytest.approx([0.3] * int(entries["bands"]))
    assert open_raster(header, Settings()).crs.to_epsg() == (32615 if "resonon" in name else 4326)


def test_raw_counts_are_refused(imagery):
    with pytest.raises(InputError, match="raw counts"):
        measure(next((imagery / "raw-counts-envi").glob("*.hdr")))


def test_multispectral_mosaics(imagery):
    five = {"wavelengths": "475,560,668,717,842"}
    metashape = imagery / "d2s-purdue" / "test_multispectral.tif"
    with pytest.raises(InputError, match="--reflectance-scale"):
        measure(metashape, whole(metashape), **five)
    assert len(uavlai.clip(whole(metashape), "all", cube=metashape, reflectance_scale=65535, **five)) == 5
    pix4d = imagery / "plantcv-geo" / "615.tif"
    with rasterio.open(pix4d) as file:
        pixels = file.read(masked=True)
    row = measure(pix4d, whole(pix4d), **five).table.iloc[0]
    assert row.qc_hsi_pixels == (~pixels.mask.any(axis=0)).sum()


def test_untagged_alpha(imagery):
    path = imagery / "plantcv-geo" / "rgb.tif"
    with rasterio.open(path) as file:
        assert uavlai.clip(whole(path), "all", rgb=path).coverage == pytest.approx(
            (file.read(4) > 0).mean(), 1e-3
        )
    with pytest.raises(InputError, match="not georeferenced"):
        uavlai.clip(whole(path), "all", rgb=path.with_name("rgb_uint16.tif"))


def test_mosaics_and_surface_models_equal_a_plain_read(imagery):
    paths = [*imagery.glob("potato/*/*.tif"), *imagery.glob("soy/*.tif"), imagery / "d2s-purdue" / "test.tif"]
    assert len(paths) == 12
    for path in paths:
        with rasterio.open(path) as file:
            plain = file.read(masked=True).astype(float)
        clip = uavlai.clip(whole(path), "all", **{"rgb" if len(plain) == 3 else "dsm": path})
        assert float(clip.astype(float).mean()) == pytest.approx(plain.mean(), rel=1e-3)
