import numpy as np
import pytest
import rasterio
import rasterio.features
import shapely
import spyndex
from hypothesis import given
from hypothesis import strategies as st
from raster_files import (
    GRID,
    LEAF,
    NM,
    PLOTS,
    SAND,
    counts,
    measure,
    plots_at,
    scene,
    spectra,
    uniform,
    write_tiff,
)
from scipy.ndimage import gaussian_filter

from training import cube_scenes
from uavlai.methods.vegetation.indices import INDICES, choose_bands, index_values
from uavlai.simulation import Field, Flight, image_cover, write_cube


def test_indices_equal_an_independent_catalogue():
    _, green, red, red_681, edge_705, edge_710, nir_750, nir = LEAF
    peers = {
        "ndvi": ("NDVI", {"N": nir, "R": red}),
        "evi2": ("EVI2", {"N": nir, "R": red, "g": 2.5, "L": 1}),
        "ci_rededge": ("CIRE", {"N": nir, "RE1": edge_710}),
        "ci_green": ("CIG", {"N": nir, "G": green}),
        "msr_rededge": ("MSR705", {"RE2": nir_750, "RE1": edge_705}),
        "mtci": ("MTCI", {"RE2": nir_750, "RE1": edge_710, "R": red_681}),
    }
    for name, (peer, bands) in peers.items():
        assert index_values(INDICES[name], LEAF, NM) == pytest.approx(spyndex.computeIndex(peer, bands))


@given(st.lists(st.integers(500, 950), min_size=1, max_size=8, unique=True))
def test_no_band_plays_two_roles(wavelengths):
    for index in INDICES.values():
        bands = choose_bands(index.roles, wavelengths, index.reach_nm)
        assert bands is None or len(set(bands.values())) == len(index.roles)


@pytest.mark.parametrize("preset", ["default", "published"])
def test_band_statistics_equal_numpy(tmp_path, preset):
    cube = scene()
    features = measure(write_tiff(tmp_path / "c.tif", cube, NM), preset=preset)
    for row, outline in enumerate(PLOTS.geometry):
        pixels = cube[:, rasterio.features.geometry_mask([outline], cube.shape[1:], GRID, invert=True)]
        red, nir = pixels[2], pixels[7]
        plant = (nir >= 0.15) & (((nir - red) / (nir + red) >= 0.3) | (preset == "published"))
        np.testing.assert_allclose(spectra(features)[row], pixels[:, plant].mean(axis=1), rtol=1e-12)
        np.testing.assert_allclose(
            spectra(features, "band_std")[row], pixels[:, plant].std(axis=1), rtol=1e-9
        )
        found = features.table.iloc[row]
        assert found.hsi_cover == pytest.approx(plant.mean())
        assert found.hsi_ndvi_plot == pytest.approx((nir - red).sum() / (nir + red).sum())
        assert (found.qc_hsi_coverage, found.qc_hsi_plant_pixels, found.qc_flags) == (1, plant.sum(), "")


def test_bare_sand_is_cover_only_to_the_published_mask(tmp_path):
    sand = write_tiff(tmp_path / "c.tif", uniform(SAND), NM)
    row = measure(sand).table.iloc[0]
    assert (row.hsi_cover, row.qc_flags) == (0, "hsi_no_plants")
    assert np.isnan(row.hsi_ndvi)
    assert row.hsi_ndvi_plot == pytest.approx(0.03 / 0.45)
    assert measure(sand, preset="published").table.hsi_cover[0] == 1


def test_a_pixel_exactly_at_the_threshold_is_plant(tmp_path):
    cube = write_tiff(tmp_path / "c.tif", counts(uniform(LEAF / 3, "float64")), NM)
    assert measure(cube).table.hsi_cover.tolist() == [1, 1]


@pytest.mark.parametrize(
    "field", [{"soil": 0.33}, {"soil": 0.26, "chlorophyll": 12, "residue": 0.2, "crooked": 0.1}], ids=str
)
def test_cover_on_simulated_bright_sand(tmp_path, field):
    field = Field(plots=4, columns=4, rows=2, plot_length=2, margin=0.3, lai=[0, 0.6, 2, 5], seed=7, **field)
    write_cube(field, Flight(cube_pixel=0.04, bands=31), tmp_path / "c.tif")
    cover = measure(tmp_path / "c.tif", field.outlines()).table.hsi_cover
    np.testing.assert_allclose(cover, image_cover(field), atol=0.03)


@pytest.mark.parametrize("soil", [(0.21, 0.24), (0.07, 0.09)], ids=["sand", "dark"])
@pytest.mark.parametrize("other", [(0.09, 0.3), (0.14, 0.45), (0.02, 0.25)], ids=["weak", "yellow", "dim"])
@pytest.mark.parametrize("share", [0.25, 0.75, 1])
def test_whole_pixels_of_differing_plants_count_whole(tmp_path, soil, other, share):
    random = np.random.default_rng(0)
    blend = random.random((24, 32, 1))
    leaves = blend * (0.03, 0.6) + (1 - blend) * other
    pixels = np.where(np.arange(32)[:, None] < 32 * share, leaves, soil) + random.normal(
        0, 0.003, leaves.shape
    )
    cube = write_tiff(tmp_path / "c.tif", pixels.transpose(2, 0, 1), [670, 800])
    assert measure(cube, plots_at((0, 0, 32, 24))).table.hsi_cover[0] == share


def test_mixed_pixels_count_by_their_share_of_leaf(tmp_path):
    share = np.random.default_rng(0).uniform(-0.5, 1.5, (48, 64, 1)).clip(0, 1)
    cube = write_tiff(tmp_path / "c.tif", (share * LEAF + (1 - share) * SAND).transpose(2, 0, 1), NM)
    row = measure(cube, plots_at((0, 0, 64, 48))).table.iloc[0]
    assert row.qc_hsi_plant_pixels / row.qc_hsi_pixels > share.mean() + 0.06
    assert row.hsi_cover == pytest.approx(share.mean(), abs=0.03)


def errors_of_traced_crop(tmp_path, seed):
    """In the cover of the plots of a simulated scene. Those from seed 90,000 on were not trained on."""
    images, truths = zip(*cube_scenes.scene(seed), strict=True)
    cube, side = np.hstack(images)[..., [2, 0, 1]].transpose(2, 0, 1), cube_scenes.SIDE
    plots = plots_at(*[(i * side, 0, (i + 1) * side, side) for i in range(len(images))])
    table = measure(write_tiff(tmp_path / f"{seed}.tif", cube, [560, 670, 800]), plots).table
    return table.hsi_cover.to_numpy() - np.mean(truths, axis=(1, 2))


def test_crowns_with_fine_gaps_do_not_read_high(tmp_path):
    errors = np.concatenate([errors_of_traced_crop(tmp_path, seed) for seed in range(90_006, 90_240, 12)])
    assert abs(errors.mean()) < 0.02
    assert np.median(abs(errors)) < 0.02


def test_gaps_in_deep_shade_are_no_cover_though_no_soil_shows(tmp_path):
    random = np.random.default_rng(0)
    leaf = gaussian_filter(random.standard_normal((192, 256)), 5) > -0.03
    share = leaf.reshape(48, 4, 64, 4).mean(axis=(1, 3))[..., None]
    pixels = share * (0.11, 0.045, 0.5) + (1 - share) * (0.024, 0.022, 0.1)
    pixels = gaussian_filter(pixels, 0.7, axes=(0, 1)) * random.normal(1, 0.01, pixels.shape)
    cube = write_tiff(tmp_path / "c.tif", pixels.transpose(2, 0, 1), [560, 670, 800])
    assert measure(cube, plots_at((0, 0, 64, 48))).table.hsi_cover[0] == pytest.approx(leaf.mean(), abs=0.04)


def mixed_everywhere(lai, uneven):
    """A crop of leaves far finer than its pixels, between sharp, bare margins; and its cover."""
    random = np.random.default_rng(0)
    texture = gaussian_filter(random.standard_normal((96, 128)), 1.5)
    share = 1 - np.exp(-0.5 * lai * np.exp(uneven * texture / texture.std()))
    share[:, :16] = share[:, -16:] = 0
    pixels = np.multiply.outer((0.08, 0.03, 0.52), share) + np.multiply.outer((0.1, 0.13, 0.21), 1 - share)
    return pixels + random.normal(0, 0.003, pixels.shape), share[:, 16:-16].mean()


@pytest.mark.parametrize(
    ("lai", "uneven"), [(1.5, 0), (2.2, 0), (1.5, 0.2), (2.2, 0.3), (3.5, 0.3), (5, 0.3)]
)
def test_a_crop_that_mixes_every_pixel_is_not_closed_beside_bare_ground(tmp_path, lai, uneven):
    cube, cover = mixed_everywhere(lai, uneven)
    plots = plots_at((16, 0, 112, 96), (0, 0, 16, 96))
    table = measure(write_tiff(tmp_path / "c.tif", cube, [560, 670, 800]), plots).table
    doubted = table.qc_flags[0] in ("hsi_coarse_pixels", "hsi_pale_or_thin")
    assert doubted or table.hsi_cover[0] == pytest.approx(cover, abs=0.04)
    assert table.hsi_cover[1] < 0.02


def rows_of(leaf, soil):
    """Half rows of leaves and half soil in red and near infrared, with 2 % of noise."""
    pixels = np.where(np.arange(64)[:, None] // 4 % 2, leaf, soil) * np.ones((48, 1, 1))
    return (pixels * np.random.default_rng(0).normal(1, 0.02, pixels.shape)).transpose(2, 0, 1)


@pytest.mark.parametrize("soil", [(0.14, 0.27), (0.03, 0.045), (0.04, 0.02)], ids=["red", "wet", "water"])
def test_any_soil_is_learned(tmp_path, soil):
    for leaf, cover, flags in [((0.04, 0.45), 0.5, ""), (soil, 0, "hsi_no_plants")]:
        cube = write_tiff(tmp_path / "c.tif", rows_of(leaf, soil), [670, 800])
        row = measure(cube, plots_at((0, 0, 64, 48))).table.iloc[0]
        assert (row.hsi_cover, row.qc_flags) == (pytest.approx(cover, abs=0.005), flags)


def test_a_cloud_over_whole_pixels_changes_only_brightness(tmp_path):
    cube = rows_of((0.04, 0.45), (0.09, 0.14))
    cube[:, 20:] *= 0.25
    plots = plots_at((0, 0, 64, 16), (0, 12, 64, 28), (0, 32, 64, 48))
    table = measure(write_tiff(tmp_path / "c.tif", cube, [670, 800]), plots).table
    assert table.hsi_cover.tolist() == [0.5] * 3
    assert table.hsi_ndvi.tolist() == pytest.approx([0.41 / 0.49] * 3, abs=0.003)
    assert table.qc_flags.tolist() == ["", "", "hsi_dim"]


def test_cover_of_a_simulated_cube_does_not_follow_the_light(tmp_path):
    field = Field(plots=4, columns=4, rows=2, plot_length=2, margin=0.3, lai=[0, 0.6, 2, 5], seed=7)
    write_cube(field, Flight(cube_pixel=0.04, bands=19), tmp_path / "c.tif", "float32")
    lit = measure(tmp_path / "c.tif", field.outlines()).table.hsi_cover
    for clouded in (np.s_[:], np.s_[:, :45]):  # All of it, then what is left of a line through every plot.
        (dimmed := tmp_path / "dim.tif").write_bytes((tmp_path / "c.tif").read_bytes())
        with rasterio.open(dimmed, "r+") as file:
            cube = file.read()
            cube[clouded] *= 0.25
            file.write(cube)
        np.testing.assert_allclose(measure(dimmed, field.outlines()).table.hsi_cover, lit, atol=0.03)


def test_mixed_pixels_of_a_metre_are_flagged(tmp_path):
    share = np.random.default_rng(0).uniform(-0.2, 0.9, (48, 64, 1)).clip(0, 1)
    cube, grid = (share * LEAF + (1 - share) * SAND).transpose(2, 0, 1), GRID * GRID.scale(4)
    table = measure(
        write_tiff(tmp_path / "c.tif", cube, NM, transform=grid), plots_at((0, 0, 64, 48), grid=grid)
    ).table
    assert table.qc_flags[0] == "hsi_coarse_pixels"


@pytest.mark.parametrize(
    ("nm", "values", "red_edge"),
    [
        ([475, 560, 668, 717, 842], [0.03, 0.1, 0.05, 0.2, 0.45], 717),
        ([560, 650, 730, 860], [0.1, 0.05, 0.2, 0.45], 730),
    ],
)
def test_multispectral_cameras_give_what_their_bands_allow(tmp_path, nm, values, red_edge):
    features = measure(write_tiff(tmp_path / "c.tif", uniform(values)), wavelengths=nm)
    row = features.table.iloc[0]
    assert [row.hsi_cover, row.hsi_ndvi, row.hsi_ci_rededge, row.hsi_ci_green] == pytest.approx(
        [1, 0.8, 1.25, 3.5]
    )
    assert np.isnan([row.hsi_mtci, row.hsi_msr_rededge]).all()
    assert row.qc_flags == ""
    assert features.run["sensors"]["hsi"]["bands_nm"]["ci_rededge"] == {"red_edge": red_edge, "nir": nm[-1]}


def test_without_near_infrared_there_is_no_cover(tmp_path):
    features = measure(write_tiff(tmp_path / "c.tif", uniform(LEAF[:6]), NM[:6]))
    assert features.table.filter(regex="^hsi_").isna().all(axis=None)
    assert features.table.qc_flags[0] == "hsi_not_masked"
    np.testing.assert_allclose(spectra(features)[0], LEAF[:6], rtol=1e-6)


def test_plots_half_off_wholly_off_and_smaller_than_a_pixel(tmp_path):
    plots = plots_at((-5, 2, 5, 12), (100, 0, 110, 10), (3.6, 3.6, 3.9, 3.9))
    table = measure(write_tiff(tmp_path / "c.tif", uniform(LEAF), NM), plots).table
    assert table.qc_hsi_coverage.tolist() == [0.5, 0, 0]
    assert table.qc_flags.tolist() == ["hsi_partial_coverage", "hsi_no_data", "hsi_no_data"]
    np.testing.assert_allclose(table[["hsi_ndvi", "hsi_cover"]], [[0.8, 1], [np.nan] * 2, [np.nan] * 2], 1e-6)


def test_holes_parts_and_overlaps_are_measured_each_on_its_own(tmp_path):
    ring = shapely.box(0, 0, 10, 10).difference(shapely.box(2, 2, 8, 8))
    parts = shapely.MultiPolygon([shapely.box(0, 0, 3, 3), shapely.box(20, 20, 22, 22)])
    table = measure(
        write_tiff(tmp_path / "c.tif", uniform(LEAF), NM), plots_at(ring, parts, (0, 0, 10, 10))
    ).table
    assert table.qc_hsi_pixels.tolist() == [64, 13, 100]
    assert (table.qc_hsi_coverage == 1).all()


@pytest.mark.parametrize(
    "layout", [{}, {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "lzw"}]
)
def test_workers_and_plot_order_change_nothing_at_all(tmp_path, layout):
    cube = write_tiff(tmp_path / "c.tif", scene(600, 40).astype("float32"), NM, **layout)
    plots = plots_at((1, 1, 30, 590), (5.3, 100, 39, 300), (0, 500, 9, 530))
    forward, backward = measure(cube, plots, workers=1), measure(cube, plots[::-1], workers=3)
    assert np.array_equal(spectra(forward, "band_std"), spectra(backward, "band_std")[::-1])
    assert forward.table.hsi_cover.tolist() == backward.table.hsi_cover.tolist()[::-1]


def test_the_mask_is_saved_on_the_source_grid(tmp_path):
    cube = uniform(LEAF)
    cube[:, 10:] = SAND[:, None, None]
    measure(write_tiff(tmp_path / "c.tif", cube, NM), plots_at((2, 2, 14, 22)), save_layers=tmp_path / "out")
    expected = np.full((24, 32), 255)
    expected[2:10, 2:14], expected[10:22, 2:14] = 1, 0
    with rasterio.open(tmp_path / "out" / "hsi_mask.tif") as mask:
        assert (mask.transform, mask.nodata, mask.crs.to_epsg()) == (GRID, 255, 32616)
        assert np.array_equal(mask.read(1), expected)


def test_peat_beside_loam_does_not_pass_for_a_crop(tmp_path):
    cube = write_tiff(tmp_path / "c.tif", rows_of((0.045, 0.105), (0.18, 0.25)), [670, 800])
    assert "hsi_pale_or_thin" in measure(cube, plots_at((0, 0, 64, 48))).table.qc_flags[0]


def test_grass_in_the_alleys_leaves_the_cover_of_seedlings_alone(tmp_path):
    rng, fine = np.random.default_rng(0), (400, 400)
    seeds = np.zeros(fine)
    seeds[5::10, 10::20] = rng.uniform(0.5, 1.5, (40, 20))
    leaves = gaussian_filter(seeds, 2) > 0.02
    sown = np.zeros(fine, bool)
    for left in range(20, 400, 80):
        sown[20:180, left : left + 60] = sown[220:380, left : left + 60] = True
    grid = GRID * GRID.scale(0.2)
    plots = plots_at(
        *((left, top, left + 30, top + 80) for left in range(10, 200, 40) for top in (10, 110)), grid=grid
    )
    light = 1 + gaussian_filter(rng.normal(size=fine), 1.2) * np.where(leaves | ~sown, 0.5, 0.25)
    for alleys in (SAND, np.where(NM < 700, LEAF / 3, LEAF)):
        ground = np.where(sown[..., None], np.where(leaves[..., None], LEAF, SAND), alleys) * light[..., None]
        values = gaussian_filter(ground, (0.7, 0.7, 0))[::2, ::2] + rng.normal(0, 0.003, (200, 200, len(NM)))
        cube = write_tiff(
            tmp_path / "cube.tif", np.moveaxis(values, -1, 0).astype("float32"), NM, transform=grid
        )
        features = measure(cube, plots)
        assert features.table["hsi_cover"].mean() == pytest.approx(leaves[sown].mean(), abs=0.01)
        # The crop's leaves have an NDVI of 0.8, and the grass one of 0.93.
        assert features.run["sensors"]["hsi"]["mask"]["leaf_ndvi"] < 0.83
