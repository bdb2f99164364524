"""The classes and colours of every map: in figures, on the report's page and in QGIS."""

import numpy as np

# Seven steps of viridis, which reads the same under colour blindness and in grey.
RAMP = ("#440154", "#443983", "#31688e", "#21918c", "#35b779", "#90d743", "#fde725")
# With fewer classes, two nearly equal values could get the darkest and the lightest colour.
_FEWEST_CLASSES = 5
# Differences below this share of the trait's size, or below these amounts, are within measurement error.
_TRIVIAL_SHARE = 0.01
_TRIVIAL = {"fraction": 0.01, "m": 0.01, "date": 1.0}


def class_breaks(values: np.ndarray, unit: str = "", season: np.ndarray | None = None) -> np.ndarray:
    """Round, evenly spaced breaks over the bulk of the values. The outer classes take in the extremes.

    No class is narrower than a trivial difference, which is judged by the `unit` and by the size that the
    trait reaches in the `season`.
    """
    values = values[np.isfinite(values)]
    whole = values if season is None else season[np.isfinite(season)]
    low, high = np.percentile(values, [2, 98])
    size = 0 if unit == "date" else np.percentile(abs(whole), 98) or abs(whole).max() or 1
    least = max((high - low) / len(RAMP), _TRIVIAL_SHARE * size, _TRIVIAL.get(unit, 1e-9))
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 2.5, 5, 10, 20])
    for step in steps[(steps >= 0.999 * least) & ((steps % 1 == 0) | (unit != "date"))]:
        first = np.floor(low / step + 1e-9)
        count = max(int(np.ceil(high / step - 1e-9) - first), 1)
        if count <= len(RAMP):
            break
    if count < _FEWEST_CLASSES:
        first, count = first - (_FEWEST_CLASSES - count) // 2, _FEWEST_CLASSES
        if whole.max() <= 1 and step * count <= 1:
            first = min(first, round(1 / step) - count)
        if whole.min() >= 0:
            first = max(first, 0)
    breaks = np.round((first + np.arange(count + 1)) * step, 12)
    breaks[0] = min(breaks[0], values.min())
    breaks[-1] = max(breaks[-1], values.max())
    return breaks


def class_colours(breaks: np.ndarray) -> list[str]:
    """A colour for each class, from one end of the ramp to the other."""
    return [RAMP[int(shade + 0.5)] for shade in np.linspace(0, len(RAMP) - 1, len(breaks) - 1)]


def break_labels(breaks: np.ndarray) -> list[str]:
    """The inner breaks are round numbers. The outer ones are the extremes, and get as many digits."""
    digits = max(0, 1 - int(np.floor(np.log10(breaks[2] - breaks[1]) + 1e-9)))
    return [f"{round(value, digits):z.12g}" for value in breaks]
