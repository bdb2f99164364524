import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from raster_files import GRID, moved, plots_at, write_tiff
from rgb_files import LEAF, LOAM, blobs, picture
from scipy.ndimage import gaussian_filter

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


def test_progress_adds_up(mosaic):
    shares = []
    measure([mosaic], job=Job(advance=shares.append))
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


@pytest.mark.parametrize("pixel", [0.01, 0.04, 0.08])
def test_cover_on_simulated_bright_sand(tmp_path, pixel):
    size = {"rows": 2, "plot_length": 2} if pixel < 0.05 else {"rows": 3, "plot_length": 4}
    field = Field(plots=4, columns=2, margin=0.5, alley=0.5, soil=0.33, **size)
    write_rgb(field, Flight(rgb_pixel=pixel), tmp_path / "rgb.tif")
    table = uavlai.extract(field.outlines(), rgb=tmp_path / "rgb.tif").table
    assert np.abs(table.rgb_cover - image_cover(field)).max() < (0.03 if pixel == 0.01 else 0.04)
    assert not table.qc_flags.any()


@pytest.mark.parametrize("grey", [255, 252, 2])
def test_a_white_or_black_surround_is_no_data(tmp_path, grey):
    image = IMAGE.copy()
    image[:, 1100:] = grey
    table = measure([write(tmp_path / "rgb.tif", image)], plots_at((1000, 0, 1200, 100))).table
    assert (table.qc_rgb_coverage[0], table.qc_flags[0]) == (0.5, "rgb_partial_coverage")
    assert table.rgb_cover[0] == pytest.approx(PLANTS[:100, 1000:1100].mean(), abs=0.005)


def test_white_within_the_mosaic_is_data_but_flagged(tmp_path):
    image = IMAGE.copy()
    image[20:60, 20:120] = 255
    table = measure([write(tmp_path / "rgb.tif", image)]).table
    assert table.qc_flags[:2].tolist() == ["rgb_overexposed", ""]
    assert table.rgb_cover[1] == pytest.approx(PLANTS[60:280, 150:1190].mean(), abs=0.005)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_every_bit_depth_gives_the_same_colours(mosaic, tmp_path, bits):
    deep = write(tmp_path / "deep.tif", np.rint(IMAGE / 255 * (2**bits - 1)).astype("uint16"))
    found, columns = measure([deep]), ["rgb_g", "rgb_cover"]
    np.testing.assert_allclose(found.table[columns], measure([mosaic]).table[columns], rtol=0.003)
    assert any(f"{bits}-bit" in note for note in found.notes) == (bits < 16)


def test_a_given_white_level_changes_colours_but_not_cover(tmp_path):
    dark = write(tmp_path / "dark.tif", IMAGE.astype("uint16") * 64)
    guessed, given = measure([dark]).table, measure([dark], rgb_white=65535).table
    assert given.rgb_g[0] == pytest.approx(LEAF[1] / 4, abs=0.3)
    assert given.rgb_cover.tolist() == pytest.approx(guessed.rgb_cover.tolist())
    assert measure([dark], rgb_white=4095).table.qc_flags[0] == "rgb_overexposed"


def test_ground_as_green_as_pale_leaves_is_flagged(tmp_path):
    image = picture(blobs(0, (300, 1200)), (120, 115, 105), light=np.array([0.85, 1.15, 1]))
    assert (
        measure([write(tmp_path / "rgb.tif", image)]).table.qc_flags.str.contains("rgb_soil_uncertain").all()
    )


@pytest.mark.parametrize(
    "crop", [(200, 170, 100), (95, 50, 90), (120, 60, 55)], ids=["ripe", "purple", "red"]
)
def test_a_crop_that_is_not_green_is_flagged(tmp_path, crop):
    boxes, plants = [(20 + 100 * i, 20, 100 + 100 * i, 120) for i in range(3)], blobs(0.7, (140, 320), size=2)
    planted = np.zeros(plants.shape, bool)
    for left, top, right, bottom in boxes:
        planted[top:bottom, left:right] = True
    image = picture(plants & planted, leaf=np.where(np.arange(320)[:, None] > 210, crop, LEAF))
    table = measure([write(tmp_path / "rgb.tif", image)], plots_at(*boxes)).table
    assert table.qc_flags.str.contains("rgb_not_green").tolist() == [False, False, True]


def test_a_pale_closed_crop_is_right_or_flagged(tmp_path):
    image = picture(blobs(1), leaf=(155, 178, 95))
    row = measure([write(tmp_path / "rgb.tif", image)], plots_at((0, 0, 160, 120))).table.iloc[0]
    assert row.rgb_cover > 0.96 or {"rgb_soil_uncertain", "rgb_coarse_pixels"} & {*row.qc_flags.split(";")}


def test_only_a_plot_of_leaves_finer_than_its_pixels_is_flagged(tmp_path):
    plants = np.hstack([blobs(0.5, (320, 320), size=size) for size in (16, 0.8)])
    image = picture(plants).reshape(80, 4, 160, 4, 3).mean(axis=(1, 3)).astype("uint8")
    table = measure([write(tmp_path / "rgb.tif", image)], plots_at((0, 0, 80, 80), (80, 0, 160, 80))).table
    assert table.qc_flags.tolist() == ["", "rgb_coarse_pixels"]


@pytest.mark.parametrize("lai", [1.5, 2.2, 3.5])
def test_a_crop_that_mixes_every_pixel_is_not_closed_beside_bare_ground(tmp_path, lai):
    texture = gaussian_filter(np.random.default_rng(0).standard_normal((120, 160)), 1.5)
    shares = (1 - np.exp(-0.5 * lai * np.exp(0.25 * texture / texture.std()))) * (np.arange(160) >= 30)
    image = picture(blobs(0), noise=2) + shares[..., None] * np.subtract(LEAF, LOAM)
    plots = plots_at((30, 0, 160, 120), (0, 0, 30, 120))
    row = measure([write(tmp_path / "rgb.tif", image.astype("uint8"))], plots).table.iloc[0]
    assert (
        row.rgb_cover == pytest.approx(shares[:, 30:].mean(), abs=0.04) or "rgb_coarse_pixels" in row.qc_flags
    )


def test_seedlings_of_one_pixel_count(tmp_path):
    shares = np.zeros((120, 160))
    shares[5::10, 5::10] = 0.6
    image = picture(blobs(0)) + shares[..., None] * np.subtract(LEAF, LOAM)
    table = measure([write(tmp_path / "rgb.tif", image.astype("uint8"))], plots_at((0, 0, 160, 120))).table
    assert table.rgb_cover[0] == pytest.approx(shares.mean(), abs=0.0045)


def test_real_potato_mosaics(real_data):
    folder = real_data / "imagery" / "potato"
    plots = gpd.read_file(folder / "Data_Total.shp").assign(plot_id=range(140))
    bare, young, closed = (folder / "MOSAIC" / f"{day}_RGB.tif" for day in ("1_30", "2_40", "3_70"))
    assert (measure([young], plots, rgb_mask="none").table.rgb_gli - plots.GLI_men).abs().max() < 0.002
    assert measure([bare], plots).table.rgb_cover.max() <= 0.01
    assert 0.1 < measure([young], plots).table.rgb_cover.median() < 0.3
    assert measure([closed], plots).table.rgb_cover.median() > 0.8


@pytest.mark.parametrize("day", ["1_30", "2_40", "3_70"])
def test_a_cast_hardly_moves_real_potato_cover(real_data, tmp_path, day):
    path = real_data / "imagery" / "potato" / "MOSAIC" / f"{day}_RGB.tif"
    plots = gpd.read_file(path.parents[1] / "Data_Total.shp").assign(plot_id=range(140))
    plain = measure([path], plots).table.rgb_cover
    for gains in [(0.85, 1.15, 0.85), (1.15, 0.85, 1.15)]:
        with rasterio.open(path) as file, rasterio.open(tmp_path / "cast.tif", "w", **file.profile) as cast:
            image = file.read()
            cast.write(image * np.where(image < 0, 1, np.reshape(gains, (3, 1, 1))))
        assert (measure([tmp_path / "cast.tif"], plots).table.rgb_cover - plain).abs().max() < 0.03
