"""The flags that say where a cube's cover or brightness may be wrong."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from uavlai.methods.vegetation.cube_features import Mixture
from uavlai.methods.vegetation.cube_scene import HIGHEST_SOIL_NDVI

_DIMMEST_PLANTS = 0.2  # Mean near-infrared reflectance. No leaves in daylight are dimmer.
_MOSTLY_LEAF = 0.4  # The share of leaf in the plant pixels from which they tell how bright leaves are.
# Where a flight's greenest pixels are below this NDVI, they are yellow leaves or an even mixture with soil.
# Above this cover, it matters which.
_PALE_NDVI, _THIN_COVER = 0.6, 0.3
_SOME_COVER = 0.04  # And above this, where they are no greener than a second soil such as peat can be.

DOUBT_FLAGS = {
    "hsi_dim": f"The leaves reflect under {_DIMMEST_PLANTS:g} in the near infrared, as under a cloud or "
    "with a dim calibration. Cover and ratios such as NDVI hold; band means, EVI2 and OSAVI read low.",
    "hsi_pale_or_thin": f"The flight's greenest pixels have an NDVI under {_PALE_NDVI:g}, or are even and "
    "too dull for green leaves. They were taken for pale leaves; if they are peat, or a thin green crop "
    "mixed with soil, cover reads high.",
    "hsi_bands_apart": "The red, green and near-infrared bands lie about a pixel or more apart. So the "
    "plants' spectrum includes soil, and cover may be off. Process the flight again, or align the bands.",
}


def doubts(
    rule: Mapping[str, Any], cover: np.ndarray, masked: np.ndarray, plant_nir: np.ndarray, taught: bool
) -> dict[str, np.ndarray]:
    """The plots that have each of the DOUBT_FLAGS.

    `masked` is the mask's share of each plot, and `taught` says that examples gave the cover.
    """
    like_soil = rule["leaf_ndvi"] < HIGHEST_SOIL_NDVI
    pale = like_soil or rule["too_dull"] or (rule["leaf_ndvi"] < _PALE_NDVI and not rule["whole_pixels"])
    # The plant pixels hold some soil too, whose near infrared is known against the leaves'.
    purity, mixture = np.minimum(cover / np.maximum(masked, 1e-9), 1), Mixture(*rule["mixture"])
    soil_nir = (1 + mixture.soil) / (1 + mixture.leaf) / mixture.brightness
    leaf_nir = plant_nir / (purity + (1 - purity) * soil_nir)
    return {
        "hsi_dim": (purity >= _MOSTLY_LEAF) & (leaf_nir < _DIMMEST_PLANTS),
        "hsi_pale_or_thin": (pale and not taught) & (cover > (_SOME_COVER if like_soil else _THIN_COVER)),
        "hsi_bands_apart": rule["bands_apart"] & (masked > 0),
    }
