"""Place the peak or ring of a correlation to a fraction of a cell, and say how far off that may be."""

import itertools

import numpy as np
from scipy import fft

from uavlai.methods.alignment.texture import Pairs, Texture

_BLOCKS = 3  # along each side of a patch
_DRAWS = 60
_DEVIATIONS = 2.58  # Along any one direction, 99 % of estimates lie within this many standard deviations.
# A crop that grows or leans to one side moves the centre by up to about this share of the ring's radius.
_LOPSIDED = 0.25


def centre_with_error(pairs: Pairs, start: np.ndarray, radius: int) -> tuple[np.ndarray, float, np.ndarray]:
    """The shift near `start`, its error in cells, and the direction in which it is that large.

    `radius` is that of the widest ring expected. The error has two parts. Bootstrap samples of blocks show
    how much the parts of the field disagree. What moves all parts alike cannot be seen so, and is taken
    from how wide the peak or ring is.
    """
    reach = 2 * radius
    blocks = np.array([scores for a, b in pairs for scores in _block_scores(a, b, start, reach)])
    middle = np.full(2, reach)
    centre = centre_of_symmetry(scores := blocks.sum(axis=0), middle, radius)
    draws = np.random.default_rng(0).multinomial(len(blocks), np.full(len(blocks), 1 / len(blocks)), _DRAWS)
    centres = np.array([centre_of_symmetry(np.tensordot(draw, blocks, 1), middle, radius) for draw in draws])
    scatter = (centres - centre).T @ (centres - centre) / _DRAWS

    offsets = np.moveaxis(np.indices(scores.shape), 0, -1) - centre
    near = np.where(np.linalg.norm(offsets, axis=-1) <= radius, scores, 0)
    peak = offsets[near >= near.max() / 2]
    # Twice the variance along an axis is the square of a ring's radius.
    squared_width = 2 * peak.T @ peak / len(peak)
    squares, axes = np.linalg.eigh(_DEVIATIONS**2 * scatter + _LOPSIDED**2 * squared_width)
    return start + centre - reach, float(np.sqrt(squares[-1])), axes[:, -1]


def local_centre(pairs: Pairs, start: np.ndarray, radius: int) -> np.ndarray:
    """As `centre_with_error`, but only the shift."""
    scores = np.sum([block for a, b in pairs for block in _block_scores(a, b, start, 2 * radius)], axis=0)
    return start + centre_of_symmetry(scores, np.full(2, 2 * radius), radius) - 2 * radius


def _block_scores(moved: Texture, reference: Texture, start: np.ndarray, reach: int) -> list[np.ndarray]:
    """For each block of the reference that has data, the summed products at shifts around `start`."""
    margin = reach + int(np.abs(start).max())
    padded = np.pad(moved.channels, ((0, 0), (margin, margin), (margin, margin)))
    edges = [
        itertools.pairwise(np.linspace(0, side, _BLOCKS + 1).astype(int)) for side in reference.weight.shape
    ]
    found = []
    for (top, bottom), (left, right) in itertools.product(*edges):
        block = reference.part(slice(top, bottom), slice(left, right))
        if block.weight.any():
            down, across = start + margin
            around = padded[:, top + down - reach : bottom + down + reach]
            around = around[..., left + across - reach : right + across + reach]
            size = [fft.next_fast_len(side, real=True) for side in around.shape[1:]]
            spectra = fft.rfft2(around, size) * fft.rfft2(block.channels, size).conj()
            found.append(fft.irfft2(spectra.sum(axis=0), size)[: 2 * reach + 1, : 2 * reach + 1])
    return found


def centre_of_symmetry(scores: np.ndarray, start: np.ndarray, radius: int) -> np.ndarray:
    """The point near `start` about which the scores are most alike when turned half a circle."""
    padded, centre = np.pad(np.maximum(scores, 0), 3 * radius), start.astype(float)
    disc = np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius
    for _ in range(3):
        cell = np.round(centre).astype(int)
        top, left = cell + 2 * radius
        window = disc * padded[top : top + 2 * radius + 1, left : left + 2 * radius + 1]
        # A picture convolved with itself peaks at twice its centre.
        size = (4 * radius + 1,) * 2
        likeness = fft.irfft2(fft.rfft2(window, size) ** 2, size)
        middle = likeness[radius:-radius, radius:-radius]
        peak = np.array(np.unravel_index(np.argmax(middle), middle.shape)) + radius
        centre = cell + (peak + _summit(likeness, peak)) / 2 - radius
    return centre


def _summit(surface: np.ndarray, peak: np.ndarray) -> np.ndarray:
    """The top of the quadratic through a cell and its neighbours, counted from that cell."""
    near = surface[peak[0] - 1 : peak[0] + 2, peak[1] - 1 : peak[1] + 2].astype(float)
    slope = np.array([near[2, 1] - near[0, 1], near[1, 2] - near[1, 0]]) / 2
    twist = (near[0, 0] + near[2, 2] - near[0, 2] - near[2, 0]) / 4
    bend = [[np.diff(near[:, 1], 2)[0], twist], [twist, np.diff(near[1], 2)[0]]]
    return np.clip(-np.linalg.pinv(bend) @ slope, -1, 1)
