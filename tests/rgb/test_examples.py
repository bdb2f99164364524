import geopandas as gpd
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from raster_files import NM, plots_at, write_tiff

import uavlai
from uavlai.methods.vegetation.prototypes import held_out_recall, learn_prototypes

# Stripes 10 pixels wide: a purple crop on half of the ground, and green weeds on an eighth.
KINDS = np.tile(np.repeat([0, 1, 0, 1, 0, 2, 0, 1], 10), (80, 2))
NAMES = ["Plant", "soil", "Broad weed"]
COLOURS = np.array([(90, 50, 95), (140, 115, 90), (65, 115, 50)])
SPECTRA = np.array(
    [
        [0.04, 0.04, 0.07, 0.08, 0.18, 0.2, 0.38, 0.4],
        [0.12, 0.17, 0.21, 0.21, 0.22, 0.22, 0.23, 0.24],
        [0.03, 0.10, 0.05, 0.06, 0.14, 0.18, 0.42, 0.45],
    ]
)
PLOTS = plots_at((0, 0, 80, 40), (80, 40, 160, 80))


def image(values):
    """The second plot lies in a shadow that no example shows."""
    random = np.random.default_rng(0)
    light = random.normal(1, 0.08, KINDS.shape) * np.where(np.arange(80)[:, None] < 40, 1, 0.6)
    return np.moveaxis(values[KINDS] * light[..., None] * random.normal(1, 0.02, values[KINDS].shape), -1, 0)


def examples(path, lefts=(0, 20, 40, 10, 30, 50, 130), names=None, **more):
    frame = plots_at(*((left + 1, 5, left + 9, 30) for left in lefts))[["geometry"]]
    frame["Class"] = names or [NAMES[KINDS[0, left]] for left in lefts]
    frame.to_crs(4326).to_file(path, **more)
    return path


@pytest.fixture
def mosaic(tmp_path):
    return write_tiff(tmp_path / "rgb.tif", image(COLOURS).astype("uint8"))


@pytest.mark.parametrize("prefix", ["rgb", "hsi"])
def test_a_purple_crop_is_told_from_green_weeds(tmp_path, mosaic, prefix):
    files = (
        {"rgb": mosaic} if prefix == "rgb" else {"cube": write_tiff(tmp_path / "c.tif", image(SPECTRA), NM)}
    )
    found = uavlai.extract(PLOTS, examples=examples(tmp_path / "examples.gpkg"), **files)
    columns = [f"{prefix}_{name}" for name in ("cover", "share_plant", "share_soil", "share_broad_weed")]
    np.testing.assert_allclose(found.table[columns], [[0.5, 0.5, 0.375, 0.125]] * 2, atol=0.002)
    assert not found.table.qc_flags.str.contains("examples").any()
    assert found.run["sensors"][prefix]["examples"]["held_out_accuracy"] > 0.99
    assert "share_broad_weed" in "".join(found.columns)
    if prefix == "rgb":
        assert found.table.rgb_b[0] == pytest.approx(95, abs=1)


def test_without_a_class_of_plants_the_usual_mask_stays(tmp_path, mosaic):
    drawn = examples(tmp_path / "e.geojson", (0, 10, 50), ["purple", "soil", "weed"])
    table = uavlai.extract(PLOTS, rgb=mosaic, examples=drawn).table
    assert table.rgb_cover.tolist() == uavlai.extract(PLOTS, rgb=mosaic).table.rgb_cover.tolist()
    assert table.rgb_share_purple[0] == 0.5


def test_classes_that_look_alike_and_ground_without_examples_are_flagged(tmp_path, mosaic):
    alike = examples(
        tmp_path / "a.gpkg", (0, 20, 40, 60, 10, 30), ["plant", "plant", "weed", "weed", "soil", "soil"]
    )
    assert uavlai.extract(PLOTS, rgb=mosaic, examples=alike).table.qc_flags.str.contains("confused").all()
    no_soil = examples(tmp_path / "b.gpkg", (0, 20, 50, 130))
    assert uavlai.extract(PLOTS, rgb=mosaic, examples=no_soil).table.qc_flags[0] == "rgb_unlike_examples"


@pytest.mark.parametrize(
    ("lefts", "names", "message"),
    [
        ((0, 20), ["plant", "Plant "], "has the classes plant"),
        ((0, 10, 20), ["plant", "soil", None], "empty in rows 3"),
        ((0, 900), ["plant", "soil"], "no polygon of soil"),
    ],
)
def test_examples_that_cannot_teach_are_refused_and_checked(tmp_path, mosaic, lefts, names, message):
    drawn = examples(tmp_path / "e.gpkg", lefts, names)
    with pytest.raises(uavlai.InputError, match=message):
        uavlai.extract(PLOTS, rgb=mosaic, examples=drawn)
    assert message in uavlai.check(PLOTS, rgb=mosaic, examples=drawn).problems[0]


def test_a_file_without_classes_names_its_columns(tmp_path, mosaic):
    PLOTS.to_file(tmp_path / "plots.gpkg")
    with pytest.raises(uavlai.InputError, match=r"no column 'class'.*plot_id"):
        uavlai.extract(PLOTS, rgb=mosaic, examples=tmp_path / "plots.gpkg")


def test_a_season_teaches_one_flight_and_notices_new_examples(run, tmp_path, mosaic):
    PLOTS.to_file("plots.gpkg")
    examples("drawn.shp")
    write_tiff(tmp_path / "later.tif", image(COLOURS[[2, 1, 1]]).astype("uint8"))
    flights = [
        f"[[flights]]\ndate = 2025-06-0{day}\nrgb = '{file}'\n"
        for day, file in ((1, mosaic), (2, "later.tif"))
    ]
    (tmp_path / "season.toml").write_text(
        f"plots = 'plots.gpkg'\n{flights[0]}examples = 'drawn.shp'\n{flights[1]}"
    )
    for names, cover in ((None, 0.5), (["broad weed"] * 3 + ["soil"] * 2 + ["plant"] * 2, 0.125)):
        examples("drawn.shp", names=names)
        done = run("season", "season.toml", "-o", "season.gpkg")
        assert done.exit_code == 0, done.output
        table = gpd.read_file("season.gpkg", layer="features").sort_values("date")
        np.testing.assert_allclose(table.rgb_cover, [cover, cover, 0.5, 0.5], atol=0.005)
        assert table.rgb_share_soil.isna().tolist() == [False, False, True, True]


@settings(max_examples=10)
@given(st.integers(0, 999), st.floats(0, 0.3))
def test_some_soil_in_the_polygons_of_plants_does_no_harm(seed, stray):
    random, labels = np.random.default_rng(seed), np.array([0, 0, 1, 1])
    kinds = [np.where(random.random(300) < stray, 1, label) for label in labels]
    polygons = [np.float32(COLOURS[kind] + random.normal(0, 3, (300, 3))) for kind in kinds]
    found, _ = learn_prototypes(polygons, labels).classify(np.float32(COLOURS[:2]), np.ones(2, bool))
    assert found.tolist() == [0, 1]
    assert held_out_recall(polygons, labels)[0] == pytest.approx(np.mean(np.equal(kinds[:2], 0)), abs=0.03)
