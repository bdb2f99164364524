"""Small colour scenes whose plants are known. Images are (rows, columns, 3)."""

import numpy as np
from scipy import ndimage

from uavlai.methods.vegetation.leaf_share import PLANT_SHARE, leaf_shares, share_rule
from uavlai.methods.vegetation.patch import Patch

LOAM, SAND, STRAW = (140, 115, 90), (215, 195, 155), (220, 210, 175)
LEAF, YELLOW_LEAF, BLUE_LEAF = (65, 115, 50), (185, 200, 60), (105, 145, 130)


def blobs(share, shape=(120, 160), size=4, seed=0):
    """Rounded patches that fill this share of the image."""
    relief = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), size)
    return relief < np.quantile(relief, share) if share < 1 else np.ones(shape, bool)


def picture(plants, soil=LOAM, leaf=LEAF, light=1.0, noise=3, seed=0):
    colours = np.where(plants[..., None], leaf, soil) * light
    return (
        (colours + np.random.default_rng(seed).normal(0, noise, colours.shape)).clip(1, 254).astype(np.uint8)
    )


def whole(image):
    everywhere = np.ones(image.shape[:2], bool)
    return Patch(np.ascontiguousarray(image, np.float32), everywhere, everywhere)


def rule_of(image):
    return share_rule([whole(image)])


def shares_of(image):
    return leaf_shares(whole(image), rule_of(image))


def mask_of(image):
    return shares_of(image) >= PLANT_SHARE
