"""Weigh each return by its share of its pulse's intensity (Arnqvist, Freier and Dellwik 2020)."""

import numpy as np
import pandas as pd

# Beyond this share of returns in impossible pulses, the clock is too coarse to trust the rest.
_MOST_INVALID = 0.2
_MOST_UNNUMBERED_RETURNS = 5
_LEAST_SINGLE_RETURNS = 30


def pulse_shares(
    source: np.ndarray,
    time: np.ndarray,
    number: np.ndarray,
    count: np.ndarray,
    intensity: np.ndarray,
    xyz: np.ndarray,
) -> np.ndarray | None:
    """The weights of returns that may share a pulse, or None if there is no intensity or no usable time.

    A pulse is the returns of one source at one time. It is valid if they are numbered differently, are no
    more than their stated `count`, and could lie on one beam. Returns of other pulses share equally.
    """
    if not intensity.any():
        return None
    # Sources are spread over all 64 bits, so that no two meet at the times of one flight.
    pulse = pd.factorize(time.view(np.uint64) + source * np.uint64(0x9E3779B97F4A7C15))[0]
    first = np.flatnonzero(np.diff(np.maximum.accumulate(pulse), prepend=-1))[pulse]
    size = np.bincount(first)[first]
    numbered = number > 0
    bits = 1 << np.minimum(number, 15).astype(np.int64)
    taken = np.zeros(len(time), np.int64)
    np.bitwise_or.at(taken, first, bits)
    odd = numbered & (
        (np.bitwise_count(taken)[first] < size) | (size > np.maximum(count, number)) & (count > 0)
    )
    east, north, up = xyz - xyz.take(first, axis=1)
    odd |= east**2 + north**2 > (0.05 + 3 * abs(up)) ** 2
    odd |= ~numbered & (size > _MOST_UNNUMBERED_RETURNS)
    invalid = np.bincount(first, odd)[first] > 0
    if invalid.mean() > _MOST_INVALID:
        return None
    total = np.bincount(first, intensity)[first]
    shares = np.divide(intensity, total, out=1 / size, where=total > 0)
    return np.where(invalid, 1 / np.maximum(count, 1), shares)


def soil_reflectance(intensity: np.ndarray, on_soil: np.ndarray) -> float:
    """How bright the soil is beside the leaves, from the intensities of single returns; 1 if unknown.

    A return's share of the intensity is its share of the beam only if both reflect alike.
    """
    soil, leaves = intensity[on_soil], intensity[~on_soil]
    if min(len(soil), len(leaves)) < _LEAST_SINGLE_RETURNS:
        return 1.0
    dark, bright = float(np.median(soil)), float(np.median(leaves))
    return dark / bright if dark and bright else 1.0
