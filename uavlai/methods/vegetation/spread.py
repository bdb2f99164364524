"""How measures of a sample's pixels vary together, which tells gaps finer than a pixel from shade."""

import numpy as np

STILL = 1e-3  # Added to a deviation, so that an even image has a logarithm.


def spread(measures: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The logarithms of the deviations of (measures, pixels), then their correlations. Weights add to 1."""
    centred = measures - (measures @ weights)[:, None]
    covariance = centred * weights @ centred.T
    deviations = np.sqrt(covariance.diagonal()) + STILL
    correlations = covariance / np.outer(deviations, deviations)
    return np.concatenate([np.log(deviations), correlations[np.triu_indices(len(measures), 1)]])
