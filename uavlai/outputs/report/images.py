"""Imagery, masks and cross-sections in the compact form that the page's scripts read."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from uavlai.methods.canopy.plant_points import GROUND, PLANT
from uavlai.outputs.figures.masks import VEIL, VEIL_SHARE, PlotPicture, brightened
from uavlai.outputs.figures.sections import CrossSection
from uavlai.outputs.report.blocks import data_uri, image_uri
from uavlai.outputs.report.explorer import rounded

_SECTION_POINTS = 600
_GROUND_STEPS = 40


def mask_data(picture: PlotPicture) -> dict[str, Any]:
    """The picture, and its mask as a veil to lay over it."""
    veil, stream = Image.fromarray(picture.background.astype(np.uint8)), io.BytesIO()
    veil.putpalette([0, 0, 0, 0, *(round(255 * part) for part in (*VEIL, VEIL_SHARE))], "RGBA")
    veil.save(stream, "png", bits=1)
    return {
        "image": image_uri((255 * brightened(picture.colours)).astype(np.uint8)),
        "mask": data_uri("image/png", stream.getvalue()),
        "size": rounded(picture.size_m, 4),
        "rings": [np.round(ring, 2).tolist() for ring in picture.rings],
    }


def section_data(section: CrossSection) -> dict[str, Any] | None:
    """Points as 16-bit triples: shares of `length`, shares of `range`, and 0 soil, 1 plant or 2 stray."""
    if (line := section.ground_line(_GROUND_STEPS)) is None:
        return None
    distance, ground, level = line
    kind = np.select([section.kind == GROUND, section.kind == PLANT], [0, 1], 2)
    z, length = section.z - level, max(section.distance.max(), 0.01)
    low, high = z[kind < 2].min(), z[kind < 2].max() + 0.001
    shown = np.flatnonzero((z >= low) & (z <= high))
    shown = np.random.default_rng(0).permutation(shown)[:_SECTION_POINTS]
    shares = np.array([section.distance / length, (z - low) / (high - low)])[:, shown].clip(0, 1)
    points = np.column_stack([*(65535 * shares).round(), kind[shown]]).astype("<u2")
    return {
        "points": base64.b64encode(points.tobytes()).decode(),
        "length": round(float(length), 3),
        "range": rounded([low, high], 4),
        "ground": np.round([distance, ground], 3).T.tolist(),
        "h95": rounded([section.h95], 3)[0],
        "strip": section.strip,
    }


def backdrop_data(colours: np.ndarray, valid: np.ndarray, matrix: np.ndarray) -> dict[str, Any]:
    """`matrix` takes a pixel's column and row to the plan's metres, in the order of SVG's transforms."""
    pixels = 255 * brightened(np.where(valid[..., None], colours, np.float32(np.nan)))
    return {
        "image": image_uri(np.dstack([pixels, valid * np.float32(255)]).astype(np.uint8), quality=65),
        "size": valid.shape[::-1],
        "matrix": rounded(matrix, 7),
    }
