"""The values that a trait can physically take."""

import re

import numpy as np

UNBOUNDED = 1e300
_SHARE_WORDS = {"cover", "coverage", "pct", "percent", "percentage", "%", "fraction", "fapar", "fipar"}
_SHARE_WORDS |= {"fcover", "fvc"}


def physical_range(target: str, y: np.ndarray) -> tuple[float, float]:
    """From 0 for a trait never measured below it; up to 1 or 100 for one that is named as a share."""
    if y.min() < 0:
        return -UNBOUNDED, UNBOUNDED
    words = set(re.findall(r"[a-z]+|%", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", target).lower()))
    # In "cover crop biomass" nothing is covered.
    if not words & _SHARE_WORDS or {"cover", "crop"} <= words or y.max() > 100:
        return 0.0, UNBOUNDED
    in_percent = y.max() > 1 or words & {"pct", "percent", "percentage", "%"}
    return 0.0, 100.0 if in_percent else 1.0
