import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import grey_closing

from uavlai.methods.vegetation.cube_mask import light_around
from uavlai.methods.vegetation.pixel_features import REACH


@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 99))
def test_shadows_are_filled_as_by_scipys_closing(rows, cols, seed):
    image = np.random.default_rng(seed).random((rows, cols), np.float32)
    np.testing.assert_array_equal(light_around(image), grey_closing(image, size=REACH + 1))
