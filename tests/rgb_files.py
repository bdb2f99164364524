"""Small colour scenes whose plants are known. Images are (rows, columns, 3)."""

import numpy as np
from scipy import ndimage

from uavlai.methods.vegetation.greenness import histogram, plant_mask
from uavlai.methods.vegetation.mask_rule import flight_rule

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


def rule_of(image):
    everywhere = np.ones(image.shape[:2], bool)
    return flight_rule(*histogram(image, everywhere, everywhere, smooth=True))


def mask_of(image):
    everywhere = np.ones(image.shape[:2], bool)
    return plant_mask(image, everywhere, everywhere, rule_of(image)[0])
