"""The columns and flags that LiDAR and surface models share."""

from uavlai.columns import Column
from uavlai.methods.canopy.sums import PERCENTILES, Canopy

LEAST_SEEN_SHARE = 0.5
# On bare soil a few points in a thousand lie just above any threshold.
_NOISE_COVER = 0.005


def height_values(
    prefix: str, canopy: Canopy, top: float, threshold: float
) -> tuple[dict[str, float], list[str]]:
    """A plot's height columns and its flag for bare soil. `top` is that of the filtered height model."""
    heights = canopy.percentiles()
    cover = canopy.plant_points / canopy.points
    bare = cover < _NOISE_COVER and heights[-1] <= 2 * threshold
    values = dict(zip((f"{prefix}_h{percent}" for percent in PERCENTILES), heights, strict=True))
    # The filter erases plants smaller than a few cells, which the percentiles still see.
    values[f"{prefix}_height_max"] = max(top, heights[-1])
    if bare:
        values = dict.fromkeys(values, 0.0)
    return values | {f"{prefix}_cover": cover}, [f"{prefix}_no_plants"] if bare else []


def height_columns(prefix: str, label: str, samples: str) -> dict[str, Column]:
    """`samples` is what the sensor's heights are made of: points or pixels."""
    return {
        **{
            f"{prefix}_h{percent}": Column(
                f"{label} H{percent}",
                "m",
                f"{percent}th percentile of the plant {samples}' height above the terrain.",
            )
            for percent in PERCENTILES
        },
        f"{prefix}_height_max": Column(
            f"{label} maximum height", "m", "Top of the median-filtered canopy height model."
        ),
        f"{prefix}_volume": Column(
            f"{label} volume", "m³/m²", "Mean of the canopy height model, soil included."
        ),
        f"{prefix}_cover": Column(
            f"{label} cover", "fraction", f"Share of the {samples} that are on plants."
        ),
        f"qc_{prefix}_threshold": Column(
            f"{label} plant threshold", "m", f"Higher {samples} count as plants."
        ),
        f"qc_{prefix}_ground_seen": Column(
            f"{label} soil seen",
            "fraction",
            "Share of the plot within a metre or two of soil that was really seen.",
        ),
        f"qc_{prefix}_dtm_offset": Column(
            f"{label} offset from the terrain",
            "m",
            "How far this flight lay above --dtm here. It has been removed.",
        ),
    }


def height_flags(prefix: str) -> dict[str, str]:
    return {
        f"{prefix}_no_plants": "Nothing stands out from the soil, so heights are 0.",
        f"{prefix}_little_ground": "Too little soil shows. The terrain comes from the surroundings.",
        f"{prefix}_no_terrain": "Part or all of the plot has no terrain beneath it, and is left out.",
        f"{prefix}_offset_unknown": "No sure bare ground ties this flight to --dtm: heights may be off.",
    }
