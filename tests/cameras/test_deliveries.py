"""Multispectral mosaics as the processing programs deliver them."""

from pathlib import Path

import numpy as np
import pytest
from camera_files import (
    GRID,
    LEAF,
    NAMES,
    PLOTS,
    REDEDGE_NM,
    SOIL,
    assert_right,
    band_columns,
    band_files,
    measure,
    rows_of,
    write,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from raster_files import assert_same, counts
from rasterio.transform import Affine

import uavlai
from uavlai import InputError
from uavlai.readers.rasters.band_names import described_labels, file_labels
from uavlai.readers.rasters.cameras import camera_name

PIX4D = ["blue", "green", "red", "red edge", "nir"]
KINDS = ["blue", "green", "red", "red_edge", "nir"]
ODM = [2, 1, 0, 4, 3]
OPAQUE = np.full((1, 48, 64), 255, "float32")


def pix4d(folder):
    return band_files(
        folder, "red_clover_transparent_reflectance_{}.tif", PIX4D, nodata=-10000, compress="lzw"
    )


def pix4d_with_alpha(folder):
    return [write(folder / f"{n}.tif", np.vstack([rows_of()[[at]], OPAQUE])) for at, n in enumerate(PIX4D)]


def dji_terra(folder):
    files = band_files(folder, "result_{}.tif", ["Blue", "Green", "Red", "RedEdge", "NIR"], nodata=np.nan)
    return [
        *files,
        write(folder / "NDVI.tif", rows_of([0.8], [0.16])),
        write(folder / "result.tif", (rows_of()[2::-1] * 900).astype("uint8")),
    ]


def opendronemap(folder):
    names = ["Red", "Green", "Blue", "NIR", "Rededge", None]
    return [write(folder / "odm_orthophoto.tif", np.vstack([rows_of()[ODM], OPAQUE]), names, tiled=True)]


def metashape(folder):
    return [write(folder / "ortho.tif", counts(rows_of(), 32768), NAMES, nodata=65535)]


def with_panchromatic(folder):
    values = np.insert(rows_of(), 2, 0.15, axis=0)
    return [write(folder / "ortho.tif", values, [*NAMES[:2], "Panchro", *NAMES[2:]])]


def tiles_of_bands(folder):
    left = band_files(folder, "{}_1_1.tif", PIX4D, rows_of()[..., :40])
    return left + band_files(folder, "{}_1_2.tif", PIX4D, rows_of()[..., 40:], at=(40, 0))


def unequal_extents(folder):
    files = band_files(folder, "{}.tif", PIX4D)
    write(files[2], np.pad(rows_of()[[2]], ((0, 0), (3, 0), (2, 1))), at=(-2, -3), compress="deflate")
    write(files[0], rows_of()[[0], 2:], at=(0, 2))
    return files


DELIVERIES = [
    *(pix4d, pix4d_with_alpha, dji_terra, opendronemap, metashape),
    *(with_panchromatic, tiles_of_bands, unequal_extents),
]


@pytest.mark.parametrize("deliver", DELIVERIES)
def test_a_delivery_needs_no_options(tmp_path, deliver):
    features = measure(deliver(tmp_path)[::-1])
    assert_right(features)
    record = features.run["sensors"]["hsi"]
    assert (record["camera"], record["files"][0]["wavelengths_from"]) == (None, "nominal")
    assert band_columns(features) == [475, 560, 670, 720, 840]


@pytest.mark.parametrize("deliver", [pix4d, opendronemap, with_panchromatic])
def test_a_camera_gives_exact_wavelengths(tmp_path, deliver):
    features = measure(deliver(tmp_path), camera="P4 Multispectral")
    assert_right(features)
    assert band_columns(features) == [450, 560, 650, 730, 840]
    assert features.run["sensors"]["hsi"]["camera"] == "dji-p4-multispectral"


def test_band_files_equal_one_file(tmp_path):
    whole = measure(write(tmp_path / "all.tif", rows_of()), wavelengths=REDEDGE_NM)
    assert_same(measure(sorted(pix4d(tmp_path)), wavelengths=REDEDGE_NM), whole, 1e-12)
    assert_same(measure(band_files(tmp_path, "b{}.tif", "12345"), wavelengths=REDEDGE_NM), whole, 1e-12)
    np.testing.assert_array_equal(uavlai.clip(PLOTS, "P1", cube=pix4d(tmp_path)), rows_of()[:, 4:44, 32:])


def test_relative_paths_give_the_fingerprint_by_which_a_report_finds_the_files(tmp_path, monkeypatch):
    files = pix4d(tmp_path)
    monkeypatch.chdir(tmp_path)
    runs = [measure(paths).run for paths in (files, [file.name for file in files])]
    assert len({run["sensors"]["hsi"]["fingerprint"] for run in runs}) == 1


def test_a_gap_in_one_band_is_a_gap(tmp_path):
    values = counts(rows_of())
    values[2, :24] = 0
    table = measure(band_files(tmp_path, "{}.tif", PIX4D, values, nodata=0)).table
    assert table.qc_hsi_coverage.tolist() == [0.5, 0.5]
    assert table.hsi_ndvi.tolist() == pytest.approx([0.8, 0.8], abs=0.005)


def test_one_band_tiles_are_still_tiles(tmp_path):
    nir = rows_of()[[4]]
    tiles = [write(tmp_path / "b.tif", nir[..., :40]), write(tmp_path / "g.tif", nir[..., 40:], at=(40, 0))]
    features = measure(tiles, wavelengths=[842])
    assert features.table.qc_hsi_coverage.tolist() == [1, 1]
    assert features.layers["band_mean"]["842"].tolist() == pytest.approx([0.335, 0.335], abs=0.002)


def test_unnamed_bands_follow_the_camera_by_rising_wavelength(tmp_path):
    values = np.vstack([np.insert(rows_of(), 2, 0.15, axis=0), rows_of([24], [38], 0)])
    features = measure(write(tmp_path / "c.tif", values), camera="altum-pt")
    assert_right(features)
    assert features.table.hsi_temperature.tolist() == [24, 24]


def test_the_ten_bands_of_a_dual_camera(tmp_path):
    names = [*NAMES, "Blue-444", "Green-531", "Red-650", "Red edge-705", "Red edge-740"]
    values = rows_of([*LEAF, 0.03, 0.07, 0.06, 0.12, 0.38], [*SOIL, 0.07, 0.11, 0.15, 0.18, 0.2])
    features = measure(write(tmp_path / "c.tif", values, names), camera="micasense-dual")
    assert band_columns(features) == [444, 475, 531, 560, 650, 668, 705, 717, 740, 842]
    assert features.table.hsi_ndre.tolist() == pytest.approx([0.25 / 0.65] * 2, abs=0.003)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wavelengths": REDEDGE_NM}, "named red, green, blue, nir, red edge, but --wavelengths gives 475"),
        ({"camera": "mavic 3m"}, "has a blue band"),
        ({"camera": "p4m", "wavelengths": [668, 560, 475, 842, 717]}, "has a band at 668 nm"),
        ({"camera": "hasselblad"}, "No camera is called"),
    ],
)
def test_contradictions_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        measure(opendronemap(tmp_path), **options)


@pytest.mark.parametrize(
    ("name", "profile", "message"),
    [
        ("dsm.tif", {}, "does not say which band"),
        ("other_nir.tif", {}, "is the same band as"),
        ("nir.tif", {"at": (0.5, 0)}, "is on another grid"),
        ("nir.tif", {"transform": GRID * Affine.scale(2)}, "is on another grid"),
    ],
)
def test_files_that_are_not_one_flight(tmp_path, name, profile, message):
    files = [*band_files(tmp_path, "{}.tif", PIX4D), write(tmp_path / name, rows_of()[[4]], **profile)]
    with pytest.raises(InputError, match=message):
        measure(files)
    assert message in " ".join(uavlai.check(PLOTS, cube=files).problems)


def test_what_is_not_reflectance_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"index.*--raster"):
        measure(write(tmp_path / "map.tif", rows_of([0.8], [0.16]), ["NDVI"]))
    with pytest.raises(InputError, match="4_index/reflectance"):
        measure(band_files(tmp_path, "a_transparent_mosaic_{}.tif", PIX4D, counts(rows_of(), 32768)))


@pytest.mark.parametrize("order", [ODM, [0, 1, 2, 4, 3], [2, 1, 0, 3, 4], [4, 3, 2, 1, 0], [0, 1, 4, 2, 3]])
def test_unnamed_bands_out_of_order_are_flagged(tmp_path, order):
    table = measure(write(tmp_path / "c.tif", rows_of()[order]), wavelengths=REDEDGE_NM).table
    assert table.qc_flags.str.contains("hsi_odd_spectrum").all()


@pytest.mark.parametrize(
    ("leaf", "ground"),
    [
        (LEAF, [0.06, 0.07, 0.05, 0.03, 0.015]),  # water
        (LEAF, [0.1, 0.15, 0.17, 0.14, 0.08]),  # muddy water
        (LEAF, [0.05, 0.11, 0.24, 0.28, 0.31]),  # red soil
        (LEAF, [0.3, 0.35, 0.38, 0.39, 0.4]),  # chalk
        ([0.04, 0.2, 0.2, 0.38, 0.55], SOIL),  # rapeseed in flower
        ([0.03, 0.035, 0.05, 0.2, 0.45], SOIL),  # purple leaves
        ([0.11, 0.14, 0.09, 0.28, 0.55], SOIL),  # waxy leaves
    ],
)
def test_unusual_fields_are_not_odd(tmp_path, leaf, ground):
    table = measure(write(tmp_path / "c.tif", rows_of(leaf, ground)), wavelengths=REDEDGE_NM).table
    assert not table.qc_flags.str.contains("hsi_odd_spectrum").any()


def test_only_leaves_or_metashape_confirm_a_guessed_scale(tmp_path):
    soil = [0.04, 0.05, 0.06, 0.07, 0.09]
    dark = counts(rows_of(soil, soil), 32768)
    assert measure(write(tmp_path / "a.tif", dark, NAMES)).table.qc_flags.str.contains("scale_in_doubt").all()
    tagged = measure(write(tmp_path / "b.tif", dark, NAMES, tags={"TIFFTAG_SOFTWARE": "Agisoft Metashape"}))
    assert tagged.run["sensors"]["hsi"]["files"][0]["reflectance_scale"] == 32768
    assert not tagged.table.qc_flags.str.contains("scale_in_doubt").any()
    assert_right(measure(write(tmp_path / "c.tif", counts(rows_of()), NAMES)))
    with pytest.raises(InputError, match="--reflectance-scale"):
        measure(write(tmp_path / "d.tif", counts(rows_of(), 65535), NAMES))
    tiles = [
        write(tmp_path / "e.tif", dark[..., :32], NAMES),
        write(tmp_path / "f.tif", counts(rows_of(), 32768)[..., 32:], NAMES, at=(32, 0)),
    ]
    assert [file["reflectance_scale"] for file in measure(tiles).run["sensors"]["hsi"]["files"]] == [
        32768
    ] * 2


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        *(("RedEdge", "red_edge"), ("REG", "red_edge"), ("red_edge", "red_edge"), ("GRE", "green")),
        *(("Near-Infrared", "nir"), ("near infra-red", "nir"), ("Thermal IR", "thermal"), ("R", "red")),
        *(("Band 1", None), ("B1", None), ("Infrared", None), ("Gray-0", None), ("Filtered", None)),
    ],
)
def test_names_of_bands(text, kind):
    assert described_labels([text])[0].kind == kind


def test_a_word_in_every_description_names_no_band(tmp_path):
    names = [f"Resize (Band {band}:ndvi_red_clover.dat)" for band in range(5)]
    assert_right(measure(write(tmp_path / "c.tif", rows_of(), names), wavelengths=REDEDGE_NM))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["red", "Green", "RedEdge", "NIR", "B", "ndvi", "2024", "trial"]), max_size=3),
    st.lists(st.sampled_from(["re", "blue", "final", "v2"]), max_size=2),
    st.sampled_from([PIX4D, ["B", "G", "R", "RE", "NIR"], ["Blue", "Green", "Red", "RedEdge", "NIR"]]),
    st.permutations(range(5)),
)
def test_the_name_of_a_project_never_hides_the_band(before, after, words, order):
    paths = [Path("_".join([*before, words[band], *after]) + ".tif") for band in order]
    assert [label.kind for label in file_labels(paths)] == [KINDS[band] for band in order]


def test_cameras_by_their_usual_names():
    names = ["RedEdge-MX", "MicaSense Altum-PT", "DJI Mavic 3M", "sequoia", "Sentera 6X"]
    keys = ["micasense-rededge-mx", "micasense-altum-pt", "dji-mavic-3m", "parrot-sequoia", "sentera-6x"]
    assert list(map(camera_name, names)) == keys
