"""Numbers that a field book uses for "no value"."""

import numpy as np

# As software writes them. No amount that is otherwise positive has such a value.
FILL_VALUES = (-9999, -999)
# As field books write them. A 9 is left out, since it is the top of most scores.
_CODES = (0, -1, -9, -9.9, -9.99, -99, -99.9, *FILL_VALUES, 99, 99.9, 999, 999.9, 9999, 99999)
# Standard deviations from the nearest other value. The lowest two of ten normal values lie about 0.5 apart.
_APART = 2.5
_FEWEST_OTHERS = 3  # different values, as a score of two or three classes has no spread to judge by


def likely_codes(values: np.ndarray) -> np.ndarray:
    """Which values are a usual code for a missing one, and stand apart from all the rest."""
    usual = np.isin(values, _CODES)
    others = values[~usual & ~np.isnan(values)]
    if len(np.unique(others)) < _FEWEST_OTHERS:
        return np.zeros(len(values), bool)
    gap = np.maximum(others.min() - values, values - others.max())
    # One negative number among positive amounts is no measurement, unless they are whole steps through zero.
    steps = (values == 0).any() and (others % 1 == 0).all()
    impossible = (values < 0) & (others.min() > 0 and not steps)
    return usual & ((gap > _APART * others.std()) | impossible)
