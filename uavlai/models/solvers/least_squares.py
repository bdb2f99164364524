"""Multiple linear regression, and backward elimination of its terms by AIC."""

import numpy as np

from uavlai.models.data.arrays import standardise


def least_squares(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Coefficients and intercept in the data's units. Bands that depend on each other share their weight."""
    Z, mean, scale = standardise(X)
    coef = np.linalg.lstsq(Z, y - y.mean(), rcond=1e-10)[0] / scale
    return coef, float(y.mean() - coef @ mean)


def eliminate_by_aic(X: np.ndarray, y: np.ndarray) -> list[int]:
    """The columns left after dropping, one at a time, the one whose loss lowers AIC most.

    AIC = n ln(RSS / n) + 2 k, up to a constant. One column always stays. Of equals, the last goes first.
    """
    # The triangular factor gives the same residual sums as the data, from far fewer rows.
    factor = np.linalg.qr(standardise(np.column_stack([X, y]))[0]).R

    def aic(columns: list[int]) -> float:
        terms, trait = factor[:, columns], factor[:, -1]
        residual = trait - terms @ np.linalg.lstsq(terms, trait, rcond=1e-10)[0]
        # The floor keeps rounding from deciding between exact fits.
        return round(len(y) * np.log(max(residual @ residual / len(y), 1e-20)) + 2 * len(columns), 7)

    kept = list(range(X.shape[1]))
    while len(kept) > 1:
        best = min(([other for other in kept if other != gone] for gone in reversed(kept)), key=aic)
        if aic(best) >= aic(kept):
            break
        kept = best
    return kept


def forward_order(Z: np.ndarray, y: np.ndarray) -> list[int]:
    """The centred columns in turn, each the one that explains most of what the earlier ones leave of y."""
    left, order = Z.copy(), []
    for _ in range(Z.shape[1]):
        squares = (left**2).sum(axis=0)
        gains = np.where(squares > 1e-9 * len(y), (y @ left) ** 2 / np.maximum(squares, 1e-300), -1)
        if gains.max() < 0:
            break
        order.append(best := int(gains.argmax()))
        left -= np.outer(left[:, best], left[:, best] @ left) / squares[best]
    return order
