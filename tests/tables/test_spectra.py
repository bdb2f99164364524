import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from instrument_files import LAMP, NM, asd, counts, dark, lai2200, leaf, ocean, sed, sig
from scipy.signal import savgol_filter

import uavlai
from uavlai import InputError
from uavlai.methods.vegetation.reflectance import resample, round_bands, smooth
from uavlai.readers.tables.band_columns import band_columns
from uavlai.readers.tables.table import read_table

SED_NM = np.arange(400, 901)
ASD_NM = np.arange(350, 2501)


def assert_leaf(table, factors=(1,), tolerance=1e-4):
    bands = band_columns(table)
    np.testing.assert_allclose(
        table[list(bands)], np.outer(factors, leaf(list(bands.values()))), atol=tolerance
    )


def leaf_file(path, factor=1.0):
    return sed(path, {"Reflect. %": 100 * factor * leaf(SED_NM)})


def test_a_campaign_of_counts_under_changing_light(run, tmp_path):
    counts(tmp_path / "white_001.txt", 1, ms=100, time="10:00:00")
    counts(tmp_path / "P1_001.txt", 0.9 * leaf(NM), ms=200, time="10:00:20", comma=True)
    counts(tmp_path / "P1_002.txt", 1.1 * leaf(NM), ms=200, time="10:04:50")
    counts(tmp_path / "white_002.txt", 1, ms=200, sun=0.5, time="10:05:00")
    counts(tmp_path / "P2_001.txt", 0.5 * leaf(NM), ms=400, sun=0.5, time="10:05:20")
    for ms in (100, 200):
        ocean(tmp_path / f"dark{ms}.txt", dark(ms), ms)
    result = run("spectra", ".", "--range", 501, 801, "-o", "out.csv")
    assert "2 rows from 3 readings, 301 bands from 501 to 801 nm" in result.stdout
    table = read_table(tmp_path / "out.csv")
    assert table[["plot_id", "date", "qc_readings"]].to_numpy().tolist() == [
        ["P1", "2021-07-20", 2],
        ["P2", "2021-07-20", 1],
    ]
    assert table["qc_flags"].isna().all()
    assert_leaf(table, [1, 0.5])
    assert run("spectra", ".", "-o", "out.csv").exit_code == 2


def test_named_references_and_the_panels_own_reflectance(tmp_path):
    white, black = counts(tmp_path / "a.txt", 0.5), ocean(tmp_path / "b.txt", dark(100))
    counts(tmp_path / "c.txt", leaf(NM))
    assert_leaf(uavlai.spectra(tmp_path / "*.txt", white=white, dark=black, panel=0.5))


def test_doubtful_references_are_flagged_or_refused(tmp_path):
    target, black = counts(tmp_path / "p.txt", leaf(NM)), ocean(tmp_path / "d.txt", dark(100))
    white = counts(tmp_path / "w.txt", 1, ms=220, time="08:00:00")
    table = uavlai.spectra(target, white=white, dark=black)
    assert set(table["qc_flags"][0].split(";")) == {
        "spectra_saturated",
        "spectra_old_white",
        "spectra_dark_time_differs",
        "spectra_gaps",
    }
    assert np.isnan(table["620"][0])
    for options, cause in (
        ({"white": white}, "--dark"),
        ({"white": counts(tmp_path / "old.txt", 1, day="Mon Jul 19"), "dark": black}, "on its day"),
        ({"white": ocean(tmp_path / "other.txt", LAMP * 100, nm=NM + 1), "dark": black}, "same spectrometer"),
        ({"white": counts(tmp_path / "dim.txt", 0.01), "dark": black}, "outside 0 to 1"),
    ):
        with pytest.raises(InputError, match=cause):
            uavlai.spectra(target, **options)


def test_counts_are_never_passed_off_as_reflectance(tmp_path):
    noise = np.random.default_rng(0).normal(size=len(NM))
    for file in (
        counts(tmp_path / "plot.txt", leaf(NM)),
        counts(tmp_path / "plot_Reflection.txt", leaf(NM)),
        ocean(tmp_path / "faint.txt", LAMP / 4 + noise, electric="true"),
        ocean(tmp_path / "sun_AbsoluteIrradiance.txt", LAMP / 4),
        sed(tmp_path / "a.sed", {"Norm. DN (Target)": leaf(SED_NM)}),
        asd(tmp_path / "a.asd", np.full(2151, 9000.0), kind=0),
    ):
        with pytest.raises(InputError, match="--white"):
            uavlai.spectra(file)


def test_ocean_percent_by_name_or_by_the_users_word(tmp_path):
    assert_leaf(
        uavlai.spectra(ocean(tmp_path / "Dark Red_Reflection__0__10-00-00-1.txt", 100 * leaf(NM), comma=True))
    )
    assert_leaf(uavlai.spectra(ocean(tmp_path / "a.txt", leaf(NM)), values="fraction"))


@pytest.mark.parametrize(
    "columns",
    [
        {"Reflect. %": 100 * leaf(SED_NM)},
        {"Norm. DN (Ref.)": SED_NM, "Norm. DN (Target)": SED_NM, "Reflect. [1.0]": leaf(SED_NM)},
        {"Rad. (Ref.)": SED_NM, "Rad. (Target)": SED_NM * leaf(SED_NM)},
    ],
)
def test_sed(tmp_path, columns):
    table = uavlai.spectra(sed(tmp_path / "a.sed", columns))
    assert_leaf(table)
    assert table["date"][0] == pd.Timestamp(2021, 7, 2)


def test_sig_overlaps_are_cut_in_the_middle(tmp_path):
    first, second = np.arange(400, 1011, 1.5), np.arange(970, 1500, 3.5)
    values = np.r_[np.where(first > 1000, 0.9, leaf(first)), np.where(second < 980, 0.1, leaf(second))]
    file = sig(tmp_path / "a.sig", np.r_[first, second], values, time="02/07/2021 13:01:00")
    table = uavlai.spectra(file)
    assert_leaf(table, tolerance=3e-4)
    assert pd.isna(table["date"][0])
    assert uavlai.spectra(file, date="2021-07-02")["date"][0] == pd.Timestamp(2021, 7, 2)


def test_asd(tmp_path):
    white = np.full(2151, 20_000.0)
    assert_leaf(uavlai.spectra(asd(tmp_path / "a.asd", white * leaf(ASD_NM), white)))
    stepped = asd(tmp_path / "b.asd", white * leaf(ASD_NM) * np.where(ASD_NM <= 1000, 1.1, 1), white)
    assert uavlai.spectra(stepped)[["1000", "1001"]].iloc[0].tolist() == pytest.approx([0.55, 0.5])
    assert_leaf(uavlai.spectra(stepped, level_detectors=True))
    longer = asd(
        tmp_path / "c.asd", white * leaf(ASD_NM) * np.where(ASD_NM <= 1000, 2, 4), kind=0, ms=34, gain=25
    )
    assert_leaf(uavlai.spectra(longer, white=asd(tmp_path / "w.asd", white, kind=0)))


def test_mismatched_grids_share_what_all_cover(tmp_path):
    files = [leaf_file(tmp_path / "a.sed"), ocean(tmp_path / "b_Reflection.txt", 100 * leaf(NM))]
    table = uavlai.spectra(files)
    assert list(band_columns(table).values()) == list(range(480, 821))
    assert "all files cover" in table.attrs["notes"][0]
    assert_leaf(table, [1, 1])
    with pytest.raises(InputError, match="share no wavelengths"):
        uavlai.spectra([*files, sed(tmp_path / "c.sed", {"Reflect. %": leaf(SED_NM)}, nm=SED_NM + 600)])


@pytest.mark.parametrize(
    ("names", "options", "plots"),
    [
        ("P1_00001 P1_00002 P10_00001 P2_00001", {}, "P1 P2 P10"),
        ("plot_001 plot_002", {}, "plot_001 plot_002"),
        ("1_1 1_2 2_1", {}, "1_1 1_2 2_1"),
        ("1_1 1_2 2_1", {"plot_id": r"(\d+)_"}, "1 2"),
        ("7/scan 8/scan", {"plot_id": "folder"}, "7 8"),
        ("a b c", {"log": pd.DataFrame({"File": ["A.sed", "b"], "Plot": ["007", "007"]})}, "007"),
    ],
)
def test_plots_from_names(tmp_path, names, options, plots):
    for name in names.split():
        leaf_file(tmp_path / f"{name}.sed")
    assert list(uavlai.spectra(tmp_path, **options)["plot_id"]) == plots.split()


def test_namesakes_in_different_folders_are_not_averaged(tmp_path):
    with pytest.raises(InputError, match="--plot-id folder"):
        uavlai.spectra([leaf_file(tmp_path / folder / "scan.sed") for folder in "ab"])


@given(st.integers(0, 1000), st.sampled_from([5, 9, 21]))
def test_smoothing_equals_scipy_on_each_side_of_a_gap(seed, window):
    values = np.random.default_rng(seed).random(80)
    values[30] = np.nan
    expected = np.r_[savgol_filter(values[:30], window, 3), np.nan, savgol_filter(values[31:], window, 3)]
    np.testing.assert_allclose(smooth(np.arange(80), values, window), expected, atol=1e-10)


@given(st.floats(0.1, 4), st.floats(0, 1))
def test_resampling_keeps_a_straight_line(spacing, shift):
    nm, centres = np.arange(499 + shift, 525, spacing), np.arange(500.0, 521)
    np.testing.assert_allclose(resample(nm, 2 * nm, centres, 1), 2 * centres)


def test_the_published_recipe_averages_bands_that_round_alike():
    nm = np.array([499.6, 500.4, 500.6, 501.2, 501.6])
    assert list(round_bands(nm, np.array([1.0, 3, 5, 9, 0]), np.array([500.0, 501]), 1)) == [2, 7]


@pytest.mark.parametrize("kind", ["ocean", "sed", "sig", "asd", "lai"])
def test_damaged_files_give_a_result_or_our_error(tmp_path, kind):
    file, nm = tmp_path / "a.txt", np.arange(990, 1010)
    {
        "ocean": lambda: ocean(tmp_path / "a_Reflection.txt", 100 * leaf(nm), nm=nm).rename(file),
        "sed": lambda: sed(file, {"Reflect. %": 100 * leaf(nm)}, nm=nm),
        "sig": lambda: sig(file, nm, leaf(nm)),
        "asd": lambda: asd(file, np.ones(20), np.ones(20)),
        "lai": lambda: file.write_text(lai2200("7", 2.5)),
    }[kind]()
    sound, random, outcomes = file.read_bytes(), np.random.default_rng(1), set()
    pieces = [b"", b"\xff\x7f", b"\0", b"\n", b"\t", b"nan", b"1e999", b"9" * 30, b"-", b",", b">>>", b"\xb2"]
    for _ in range(150):
        data = bytearray(sound[: random.integers(len(sound))] if random.random() < 0.15 else sound)
        for at in random.integers(len(data) + 1, size=3):
            piece = pieces[random.integers(len(pieces))]
            data[at : at + (len(piece) if kind == "asd" else random.integers(9))] = piece
        file.write_bytes(data)
        try:
            outcomes.add(len(read_table(file) if kind == "lai" else uavlai.spectra(file)) > 0)
        except InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_a_file_cut_short_is_refused(tmp_path):
    for file in (leaf_file(tmp_path / "a.sed"), counts(tmp_path / "a.txt", 1)):
        file.write_bytes(b"\n".join(file.read_bytes().split(b"\n")[:300]))
        with pytest.raises(InputError, match="cut short"):
            uavlai.spectra(file)


def test_every_real_spectrometer_file(real_data):
    """Text files must give back a line from their middle, and no file may give counts."""
    files = [file for file in sorted((real_data / "instruments").glob("*/*")) if file.parent.name != "licor"]
    assert len(files) == 18
    for file in files:
        if "Irrad" in file.name:
            with pytest.raises(InputError, match="holds irradiance"):
                uavlai.spectra(file)
            continue
        found = uavlai.spectra(file, range_nm=(640, 660))["650"][0]
        assert 0.01 < found < 0.9
        if file.suffix != ".asd":
            rows = [line.replace(",", ".").split() for line in file.read_text("latin-1").splitlines()]
            rows = [[float(cell) for cell in row] for row in rows if row and row[0][0] == "6"]
            row = min(rows, key=lambda row: abs(row[0] - 650))
            expected = row[2] / row[1] if len(row) == 3 else row[-1] / (1 if "cvars" in file.name else 100)
            assert found == pytest.approx(expected, abs=0.005), file.name
