import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from uavlai.methods.vegetation import cube_features as planes
from uavlai.methods.vegetation.cube_features import Mixture, pixel_features

MIXTURE = Mixture(0.2, 0.8, 2, 0.4, 0.7)


def features_of(image):
    everything = np.ones(image.shape[:2], bool)
    return pixel_features([(image, everything, everything)], MIXTURE).reshape(-1, *everything.shape)


@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 99))
def test_features_equal_scipys_filters(rows, cols, seed):
    share, light = np.random.default_rng(seed).uniform(0.05, 1, (2, rows, cols))
    # Leaves that sum to 0.5 with an NDVI of 0.8, and soil that sums to 0.25 with 0.2.
    leaf, soil = np.array([[0.05, 0.45, 0.05 * 7 / 3], [0.1, 0.15, 0.1 * 4 / 6]])
    image = light[..., None] * (soil + share[..., None] * (leaf - soil))
    found, way = features_of(image.astype(np.float32)), 2 * share / (1 + share)
    green = share / (share + (1 - share) * (soil[0] + soil[2]) / (leaf[0] + leaf[2]))

    def mean(values, size):
        blur = {"size": size, "mode": "constant"}
        return ndimage.uniform_filter(values, **blur) / ndimage.uniform_filter(np.ones_like(values), **blur)

    expected = {
        planes.WAY: way,
        planes.NEAR_WAY: mean(way, 3),
        planes.WIDE_WAY: mean(way, 9),
        planes.HIGHEST_WAY: ndimage.maximum_filter(mean(way, 3), 7),
        planes.LOWEST_WAY: ndimage.minimum_filter(mean(way, 3), 7),
        planes.UNMIXED: share,
        planes.GREEN: green,
        planes.NEAR_GREEN: mean(green, 3),
        planes.OVER_DIMMED: ndimage.grey_opening(light, 5) / light,
        planes.OF_MEAN: light / (light + mean(light, 9)),
        planes.OF_HIGHEST: light / ndimage.maximum_filter(light, 9),
        planes.OF_FILLED: light / ndimage.grey_closing(light, 5),
    }
    np.testing.assert_allclose(found, [expected[plane] for plane in range(planes.FEATURES)], atol=1e-4)
