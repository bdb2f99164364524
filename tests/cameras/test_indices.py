"""Indices from the catalogue and from formulas, against spyndex and sums done by hand."""

import subprocess
import sys

import numpy as np
import pytest
import spyndex
from camera_files import NAMES, measure, rows_of, write
from hypothesis import given, settings
from hypothesis import strategies as st

from uavlai import InputError, Settings
from uavlai.methods.vegetation.formula import Formula

# A leaf with a band for every letter.
LETTERS = {
    **{"A": (443, 0.031), "B": (475, 0.034), "G1": (531, 0.08), "G": (550, 0.1), "Y": (610, 0.07)},
    **{"R": (670, 0.045), "RE1": (705, 0.15), "RE2": (740, 0.38), "RE3": (783, 0.44), "N": (800, 0.45)},
    **{"N2": (865, 0.47), "WV": (945, 0.43), "S1": (1610, 0.25), "S2": (2200, 0.12)},
}
NOT_OF_A_CAMERA = {"VV", "VH", "HH", "HV", "PAR"}


def test_the_whole_catalogue_equals_spyndex(tmp_path):
    nm, leaf = zip(*LETTERS.values(), strict=True)
    values = rows_of([*leaf, 25], [*np.linspace(0.1, 0.25, len(nm)), 35])
    names = [name for name, index in spyndex.indices.items() if not NOT_OF_A_CAMERA & set(index.bands)]
    asked = [f"i{rank}={name}" for rank, name in enumerate(names)]
    features = measure(write(tmp_path / "c.tif", values), wavelengths=[*nm, 11000], index=asked)

    known = {name: constant.default for name, constant in spyndex.constants.items()}
    known |= {letter: features.layers["band_mean"][str(at)].to_numpy() for letter, (at, _) in LETTERS.items()}
    known |= {f"lambda{letter}": at for letter, (at, _) in LETTERS.items()}
    known |= dict.fromkeys(("T", "T1"), features.table.hsi_temperature.to_numpy() + 273.15)
    for a, b in ("NN", "NR", "NB", "NL", "GG", "GR", "GB"):
        pair = {"a": known[a], "b": known[b], "sigma": (known[a] + known[b]) / 2}
        known[f"k{a}{b}"] = spyndex.computeKernel("RBF", pair)
    assert len(names) > 250
    with np.errstate(all="ignore"):
        for rank, name in enumerate(names):
            expected = spyndex.computeIndex(name, known)
            expected = np.where(np.isfinite(expected), expected, np.nan)
            np.testing.assert_allclose(features.table[f"hsi_i{rank}"], expected, rtol=1e-9, err_msg=name)


def test_names_formulas_and_constants_on_five_bands(tmp_path):
    asked = ["mcari", "NDRE", "SAVI(L=0.5)", "Mine = N/G", "edge=(R842 - R717.0)^2", "NDMI", "far=R705/R"]
    features = measure(write(tmp_path / "c.tif", rows_of(noise=0), NAMES), camera="rededge-mx", index=asked)
    row = features.table.iloc[0]
    by_hand = {
        **{"ndre": 0.25 / 0.65, "gndvi": 0.36 / 0.54, "osavi": 0.4 / 0.66, "mine": 5, "edge": 0.0625},
        **{"savi": 1.5 * 0.4 / 1, "mcari": (0.15 - 0.2 * 0.11) * 4},
    }
    assert {name: row[f"hsi_{name}"] for name in by_hand} == pytest.approx(by_hand, rel=1e-5)
    assert row[["hsi_ndmi", "hsi_far", "hsi_mtci"]].isna().all()
    assert row.qc_flags == ""
    assert "L = 0.5" in features.columns["hsi_savi"].description
    assert any("hsi_ndmi" in note for note in features.run["notes"])


def test_an_undefined_index_is_flagged(tmp_path):
    table = measure(write(tmp_path / "c.tif", rows_of(), NAMES), index="x=N/(R-R)").table
    assert table.hsi_x.isna().all()
    assert set(table.qc_flags) == {"hsi_undefined_index"}


def test_indices_of_colour(tmp_path):
    path = write(tmp_path / "rgb.tif", rows_of([60, 130, 50], [140, 115, 95], 0.03).astype("uint8"))
    table = measure(rgb=path, index=["TGI", "ExG", "GLI", "mine=G/R"]).table
    colour = {band: table[f"rgb_{band.lower()}"] / 255 for band in "RGB"}
    np.testing.assert_allclose(table.rgb_tgi, spyndex.computeIndex("TGI", colour))
    np.testing.assert_allclose(table.rgb_exg_catalogue, spyndex.computeIndex("ExG", colour))
    np.testing.assert_allclose(table.rgb_mine, 130 / 60, rtol=0.02)
    with pytest.raises(InputError, match=r"needs N.*--cube"):
        measure(rgb=path, index="NDVI")


@pytest.mark.parametrize(
    "text",
    [
        *("NDVII", "N/G", "bai", "NDPolI", "NIRvP", "SAVI(Q=1)", "SAVI(L=x)", "EVI2(L=2)", "ndvi=N/G"),
        *("cover=N", "1a=N", "a b=N", "x=", "x=2", "x=N/Q", "x=N*L", "x=N.real", "x=print(N)", "x=N # G"),
        *(
            "x=N if G else R",
            "x=[N][0]",
            "x='N'",
            "x=0,5*N",
            "x=sqrt(N, G)",
            "x=N//G",
            "x=" + "N+" * 300 + "N",
        ),
    ],
)
def test_what_is_not_an_index_is_refused(text):
    with pytest.raises(InputError):
        Settings(index=text)


def test_two_indices_cannot_share_a_column():
    with pytest.raises(InputError, match="share the column"):
        Settings(index=["a=N/G", "A=N/R"])


def test_a_huge_power_is_merely_undefined():
    assert np.isnan(Formula.parse("N * 9^9^9^9").values({"N": np.ones(1)})).all()


_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply}
_LEAVES = st.sampled_from([("N", 0.5), ("R705.5", 0.25), ("2", 2.0), ("1e-1", 0.1), ("-G", -0.125)])


def _combined(parts):
    return st.tuples(parts, st.sampled_from(list(_OPERATIONS)), parts).map(
        lambda own: (f"({own[0][0]} {own[1]} {own[2][0]})", _OPERATIONS[own[1]](own[0][1], own[2][1]))
    )


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.recursive(_LEAVES, _combined, max_leaves=12))
def test_any_arithmetic(case):
    text, value = case
    assert Formula.parse(text).values({"N": 0.5, "R705.5": 0.25, "G": 0.125}) == value


def test_the_catalogue_is_not_loaded_unasked():
    code = "import sys, uavlai.cli.extract, uavlai.sensors.cube.sensor; sys.exit('spyndex' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
