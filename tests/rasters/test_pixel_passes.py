"""The quick ways through usual pixels give what the plain definitions give."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from uavlai.methods.geometry.pixels import FillRule, Marks, has_data
from uavlai.methods.vegetation.spectra_sums import share_sums

SEEDS = st.integers(0, 10_000)


@given(SEEDS, st.sampled_from(["uint8", "float32"]), st.sampled_from([0, 7, 255]))
def test_a_rare_fill_or_gap_is_found_among_rows_of_data(seed, dtype, fill):
    random = np.random.default_rng(seed)
    values = random.integers(10, 200, (12, 9, 4)).astype(dtype)
    for place, value in ((np.s_[:3], fill), (np.s_[:3], 250), (3, 0), (1, 5), (0, fill)):
        values[*random.integers(0, 9, 2), place] = value
    if dtype == "float32":
        values[*random.integers(0, 9, 2), 2] = np.nan
    rule = FillRule((fill, fill), (-9998, 1e30), (0, 240))
    colours = values[..., :3]
    level = (colours == colours[..., :1]).all(axis=2) & ((colours[..., 0] == fill) | (colours[..., 0] > 240))
    expected = ~level & np.isfinite(colours).all(axis=2) & (values[..., 3] > 0) & (values[..., 1] != 5)
    assert np.array_equal(has_data(values, np.arange(3), rule, np.array([[1.0, 5.0]]), 3, None), expected)


@given(SEEDS)
def test_shares_are_summed_where_marked_and_chosen(seed):
    random = np.random.default_rng(seed)
    shares, (marked, chosen) = random.random((7, 45), np.float32), random.random((2, 7, 45)) < 0.7
    counted = shares[marked & chosen].astype(float)
    shares[~marked] = np.nan
    sums = share_sums(shares, Marks.single(marked), chosen)
    assert np.allclose(np.ravel(sums), [len(counted), counted.sum(), counted @ counted])
