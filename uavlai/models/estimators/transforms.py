"""Transforms of the predictors: standardised, or as logarithms, shapes, slopes and ratios of spectra."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from uavlai.models.data.arrays import inverse, mean_and_spread
from uavlai.models.data.layout import Layout
from uavlai.models.data.limits import UNBOUNDED

Curve = Literal["none", "log", "shape"]

FEWEST_BANDS = 3
# Leaf and soil spectra have no features narrower than this, so finer detail is noise.
_SMOOTH_NM = 5.0
_MOST_POINTS = 200
_RATIO_POINTS, _SLOPE_POINTS = 16, 60


@dataclass(frozen=True)
class Transform:
    """Columns, passed through `curve`, multiplied by `mix`, held to `least`..`most`, then centred and scaled.

    `log` is ln(max(x, 0) + floor). `shape` is the standard normal variate: each row less its own mean,
    over its own standard deviation.
    """

    columns: np.ndarray
    curve: Curve
    floor: float
    mix: np.ndarray | None
    least: np.ndarray
    most: np.ndarray
    centre: np.ndarray
    gain: np.ndarray

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        columns: np.ndarray,
        curve: Curve = "none",
        mix: np.ndarray | None = None,
        fenced: bool = True,
    ) -> "Transform":
        """The outputs get equal variance, and together a variance of 1.

        Fences far outside the bulk of each column keep one wild ratio from flattening all its other values.
        """
        floor = 0.01 * float(np.median(np.abs(X[:, columns]))) or 1e-6
        values = _mixed(X[:, columns], curve, floor, mix)
        low, high = np.quantile(values, [0.05, 0.95], axis=0)
        reach = np.where(fenced & (high > low), 3 * (high - low), UNBOUNDED)
        centre, spread = mean_and_spread(np.clip(values, low - reach, high + reach))
        gain = inverse(spread) / np.sqrt(np.count_nonzero(spread) or 1)
        return cls(columns, curve, floor, mix, low - reach, high + reach, centre, gain)

    def apply(self, X: np.ndarray) -> np.ndarray:
        values = _mixed(X[:, self.columns], self.curve, self.floor, self.mix)
        # Twice as quick as `clip`, with a bound for each column.
        np.minimum(np.maximum(values, self.least, out=values), self.most, out=values)
        values -= self.centre
        values *= self.gain
        return values


def _mixed(values: np.ndarray, curve: Curve, floor: float, mix: np.ndarray | None) -> np.ndarray:
    if curve == "log":
        values = np.log(np.maximum(values, 0) + floor)
    elif curve == "shape":
        values = values - values.mean(axis=1, keepdims=True)
        values /= np.sqrt(np.vecdot(values, values) / values.shape[1])[:, None] + 1e-3 * floor
    return values if mix is None else values @ mix


def transformed(transforms: list[Transform], X: np.ndarray) -> np.ndarray:
    """The transforms side by side. With none, the predictors as they are."""
    parts = [transform.apply(X) for transform in transforms] or [X]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def side_by_side(*transforms: Transform) -> list[Transform]:
    """Transforms that count equally, and together have a variance of 1."""
    return [replace(transform, gain=transform.gain / np.sqrt(len(transforms))) for transform in transforms]


@dataclass(frozen=True)
class Transforms:
    """A table's transforms. `spectrum` is by name, and may be empty; `sensors` are the other features."""

    spectrum: dict[str, Transform]
    deviations: list[Transform]
    sensors: list[Transform]

    @classmethod
    def fit(cls, X: np.ndarray, layout: Layout) -> "Transforms":
        """Nothing here sees the target."""
        spectral = len(layout.bands) >= FEWEST_BANDS
        rest = layout.others if spectral else np.setdiff1d(np.arange(X.shape[1]), layout.deviations)
        sensors = [Transform.fit(X, columns) for columns in layout.by_sensor(rest).values()]
        thinned = layout.deviations[_evenly(len(layout.deviations), _SLOPE_POINTS)]
        deviations = [Transform.fit(X, thinned)] if len(thinned) else []
        return cls(_spectrum_transforms(X, layout) if spectral else {}, deviations, sensors)

    def overview(self) -> list[Transform]:
        """All the predictors, with each sensor counting alike."""
        spectrum = [self.spectrum[name] for name in ("plain", "slope") if name in self.spectrum]
        return side_by_side(*spectrum, *self.deviations, *self.sensors)


def _spectrum_transforms(X: np.ndarray, layout: Layout) -> dict[str, Transform]:
    order = np.argsort(layout.wavelengths)
    clean = order[_above_noise(X[:, layout.bands[order]])]
    bands, nm = layout.bands[clean], layout.wavelengths[clean]
    points = nm[_evenly(len(nm), _MOST_POINTS)]
    step = float(np.median(np.diff(points)))
    thin = _local_lines(nm, points, step / 2)[0] if len(points) < len(nm) else None
    smooth, slope = _local_lines(nm, points, max(step, _SMOOTH_NM))
    # Every two-band index is a function of the bands' ratio, which a tree cannot form for itself.
    levels = (np.eye(len(nm)) if len(nm) <= _RATIO_POINTS else smooth)[:, _evenly(len(points), _RATIO_POINTS)]
    first, second = np.triu_indices(levels.shape[1], 1)
    ratios = [levels, levels[:, first] - levels[:, second], slope[:, _evenly(len(points), _SLOPE_POINTS)]]
    return {
        "plain": Transform.fit(X, bands, "none", thin),
        "log": Transform.fit(X, bands, "log", thin),
        "shape": Transform.fit(X, bands, "shape", thin),
        "slope": Transform.fit(X, bands, "log", slope),
        "ratios": Transform.fit(X, bands, "log", np.hstack(ratios)),
    }


def _above_noise(spectra: np.ndarray) -> np.ndarray:
    """False for runs of bands, as at a detector's ends or in water bands, that are largely noise.

    Noise of variance v gives second differences a variance of 6 v; a smooth spectrum gives them almost none.
    """
    everything = np.ones(spectra.shape[1], bool)
    if spectra.shape[1] < 50:
        return everything
    noise = np.pad(np.diff(spectra, 2, axis=1).var(axis=0) / 6, 1, mode="edge")
    noisy = np.pad(noise > 0.2 * spectra.var(axis=0), 3, mode="edge")
    clean = np.convolve(noisy, np.ones(7), "valid") < 4
    return clean if clean.mean() >= 0.5 else everything


def _local_lines(nm: np.ndarray, points: np.ndarray, width_nm: float) -> tuple[np.ndarray, np.ndarray]:
    """Matrices that give a spectrum's level and slope at `points`, from Gaussian-weighted straight lines.

    This is a Savitzky-Golay filter that also suits uneven bands and gaps.
    """
    weights = np.exp(-0.5 * ((nm[:, None] - points) / width_nm) ** 2)
    weights /= weights.sum(axis=0)
    offsets = nm[:, None] - nm @ weights
    return weights, weights * offsets / ((weights * offsets**2).sum(axis=0) + 1e-6)


def _evenly(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
