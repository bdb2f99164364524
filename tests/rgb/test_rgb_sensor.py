import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from raster_files import GRID, moved, plots_at, write_tiff
from rgb_files import LEAF, LOAM, blobs, picture

import uavlai
from uavlai.sensors.contract import Job
from uavlai.sensors.rgb import sensor as rgb
from uavlai.sensors.source import Source
from uavlai.settings import Settings
from uavlai.simulation import Field, Flight, image_cover, write_rgb

BOXES = [(10, 10, 200, 90), (150, 60, 1190, 280), (20, 120, 120, 280)]
PLANTS = blobs(0.4, (300, 1200), size=3)
PLANTS[110:, :130] = False
IMAGE = picture(PLANTS, noise=4)


def write(path, image=IMAGE, **profile):
    return write_tiff(path, np.moveaxis(image, -1, 0), **profile)


def measure(paths, plots=None, job=None, **settings):
    plots = plots_at(*BOXES) if plots is None else plots
    return Source("rgb", paths, plots, Settings(**settings), job or Job()).measure()


def assert_same(found, expected, tolerance=1e-11):
    found, expected = (
        table.drop(columns="qc_rgb_source").reset_index(drop=True) for table in (found, expected)
    )
    pd.testing.assert_frame_equal(found, expected, rtol=tolerance, atol=0)


@pytest.fixture(scope="module")
def mosaic(tmp_path_factory):
    return write(tmp_path_factory.mktemp("rgb") / "rgb.tif")


def test_features_of_known_colours(tmp_path):
    table = measure([write(tmp_path / "rgb.tif", picture(PLANTS, noise=0))]).table
    red, green, blue = LEAF
    expected = {
        "rgb_r": red,
        "rgb_g": green,
        "rgb_b": blue,
        "rgb_r_norm": red / 230,
        "rgb_g_norm": 0.5,
        "rgb_b_norm": blue / 230,
        "rgb_cover": PLANTS[10:90, 10:200].mean(),
        "rgb_exg": 0.5,
        "rgb_gli": 1 / 3,
        "rgb_ngrdi": 50 / 180,
        "rgb_vari": 50 / 130,
    }
    assert table.loc[0, list(expected)].to_dict() == pytest.approx(expected)
    assert set(table) == {*rgb.SENSOR.columns, "qc_flags"}


def test_plots_without_plants_or_data_keep_their_rows(mosaic):
    plots = plots_at(BOXES[0], BOXES[2], (2000, 0, 2010, 10), shapely.Polygon(), (1150, 0, 1250, 100))
    table = measure([mosaic], plots).table
    assert table.qc_flags.tolist() == [
        "",
        "rgb_no_plants",
        "rgb_no_data",
        "rgb_no_data",
        "rgb_partial_coverage",
    ]
    assert table.rgb_cover[1] == 0
    assert table.rgb_g[1:4].isna().all()
    assert table.rgb_cover[2:4].isna().all()
    assert table.qc_rgb_coverage[4] == 0.5
    assert table.rgb_cover[4] == pytest.approx(PLANTS[:100, 1150:].mean(), abs=0.005)


@pytest.mark.parametrize(
    "settings", [{}, {"preset": "published"}, {"rgb_mask": "otsu"}, {"rgb_mask": "none"}]
)
def test_a_mosaic_that_is_empty_under_the_plots(tmp_path, settings):
    table = measure([write(tmp_path / "rgb.tif", 0 * IMAGE)], **settings).table
    assert (table.qc_flags == "rgb_no_data").all()
    assert table.filter(regex="^rgb").isna().all(axis=None)


def test_without_a_mask_colours_are_of_the_whole_plot(mosaic):
    table = measure([mosaic], rgb_mask="none").table
    assert table.rgb_r[0] == pytest.approx(IMAGE[10:90, 10:200, 0].mean())
    assert table.rgb_r[2] == pytest.approx(LOAM[0], abs=1)
    assert table.rgb_cover.isna().all()


def test_otsu_has_one_threshold_and_the_published_preset_one_for_each_plot(mosaic):
    otsu = measure([mosaic], rgb_mask="otsu").table
    assert otsu.qc_rgb_threshold.nunique() == 1
    assert otsu.rgb_cover[0] == PLANTS[10:90, 10:200].mean()
    published = measure([mosaic], preset="published").table
    assert published.qc_rgb_threshold.nunique() > 1
    greenness = IMAGE[120:280, 20:120] @ [-0.75, 1, -0.25]
    assert published.rgb_cover[2] == (greenness > published.qc_rgb_threshold[2]).mean()


@pytest.mark.parametrize("workers", [1, 3])
def test_workers_and_the_order_of_plots_do_not_matter(mosaic, workers):
    backwards = measure([mosaic], plots_at(*BOXES[::-1]), workers=workers).table
    assert_same(backwards[::-1], measure([mosaic]).table)


@pytest.mark.parametrize("room", [0, 200_000])
def test_plots_that_do_not_fit_in_memory_are_read_again(mosaic, monkeypatch, room):
    expected, shares = measure([mosaic]).table, []
    monkeypatch.setattr(rgb, "_KEPT_BYTES", room)
    assert_same(measure([mosaic], job=Job(advance=shares.append)).table, expected)
    assert sum(shares) == pytest.approx(1)


@pytest.mark.parametrize(
    ("image", "profile"),
    [
        (IMAGE, {"tiled": True, "blockxsize": 64, "blockysize": 64, "compress": "lzw"}),
        (IMAGE.astype("uint16") * 257, {"interleave": "band"}),
        (IMAGE.astype("float32"), {"compress": "deflate"}),
    ],
)
def test_storage_does_not_matter(mosaic, tmp_path, image, profile):
    assert_same(
        measure([write(tmp_path / "other.tif", image, **profile)]).table, measure([mosaic]).table, 1e-6
    )


def test_two_tiles_give_the_cover_of_one_file(mosaic, tmp_path):
    west = write(tmp_path / "west.tif", IMAGE[:, :170])
    east = write(tmp_path / "east.tif", IMAGE[:, 170:], transform=moved(GRID, 170, 0))
    assert_same(measure([east, west]).table, measure([mosaic]).table, 1e-4)


@pytest.mark.parametrize("settings", [{}, {"preset": "published"}, {"rgb_mask": "otsu"}])
def test_the_record_gives_the_mask_again(mosaic, settings):
    result, plants = measure([mosaic], **settings), np.zeros(3)
    flight = Source("rgb", [mosaic], plots_at(*BOXES), Settings(**settings), measured=result)
    pixels, classify, halo = flight.imagery
    for plot, (_, mask) in pixels.map(classify, halo=halo):
        plants[plot] += mask.sum()
    assert (plants / result.table.qc_rgb_pixels).tolist() == result.table.rgb_cover.tolist()


def test_the_command_saves_the_mask_on_the_grid_of_the_mosaic(run, mosaic):
    plots_at(*BOXES).to_file("plots.gpkg")
    assert run("extract", "--plots", "plots.gpkg", "--rgb", mosaic, "--save-layers", "layers").exit_code == 0
    with rasterio.open("layers/rgb_mask.tif") as layer:
        mask = layer.read(1)
        assert (layer.transform, layer.shape, layer.nodata) == (GRID, PLANTS.shape, 255)
    assert (mask[:10] == 255).all()
    assert (mask[10:90, 10:200] == PLANTS[10:90, 10:200]).mean() > 0.995


def test_cover_on_simulated_bright_sand(tmp_path):
    field = Field(plots=4, columns=2, rows=2, plot_length=2, margin=0.5, alley=0.5, soil=0.33)
    write_rgb(field, Flight(), tmp_path / "rgb.tif")
    cover = uavlai.extract(field.outlines(), rgb=tmp_path / "rgb.tif").table.rgb_cover
    assert np.abs(cover - image_cover(field)).max() < 0.03


def test_real_potato_mosaics(real_data):
    folder = real_data / "imagery" / "potato"
    plots = gpd.read_file(folder / "Data_Total.shp")
    bare, young, closed = (folder / "MOSAIC" / f"{day}_RGB.tif" for day in ("1_30", "2_40", "3_70"))
    assert (measure([young], plots, rgb_mask="none").table.rgb_gli - plots.GLI_men).abs().max() < 0.002
    assert measure([bare], plots).table.rgb_cover.max() <= 0.01
    assert 0.1 < measure([young], plots).table.rgb_cover.median() < 0.3
    assert measure([closed], plots).table.rgb_cover.median() > 0.8
