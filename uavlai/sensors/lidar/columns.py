"""What the LiDAR columns and flags mean."""

from uavlai.columns import Column
from uavlai.sensors.heights.columns import height_columns, height_flags
from uavlai.sensors.lidar.plots import FAINT_COVER, FEW_POINTS, FULL_COVERAGE

_SHARED = height_columns("lidar", "LiDAR", "points")

COLUMNS = {
    **{name: column for name, column in _SHARED.items() if not name.startswith("qc_")},
    "lidar_plant_points": Column(
        "Plant points", "", "Number of plant points. It follows point density.", grows_with_area=True
    ),
    "lidar_pai": Column(
        "Plant area index", "m²/m²", "Effective PAI by the Beer-Lambert law, with no correction for clumping."
    ),
    "qc_lidar_density": Column(
        "Point density", "points/m²", "Where there are points, without duplicates and strays."
    ),
    "qc_lidar_coverage": Column("LiDAR data coverage", "fraction", "Share of the plot that has points."),
    "qc_lidar_ground_points": Column("Ground points", "", "Points on the soil. PAI rests on these."),
    "qc_lidar_pai_error": Column(
        "PAI error", "m²/m²", "How far off PAI may be, chance included. It is less for nine plots in ten."
    ),
    "qc_lidar_noise": Column(
        "Ground noise", "m", "Standard deviation of the soil's points about the terrain."
    ),
    **{name: column for name, column in _SHARED.items() if name.startswith("qc_")},
}

# What these columns hold by the published recipe.
RAW_POINT_COLUMNS = {
    "lidar_volume": Column(
        "Sum of heights",
        "m",
        "Sum of all points' heights. It grows with point density.",
        grows_with_area=True,
    ),
    "lidar_height_max": Column(
        "LiDAR height range", "m", "Range of the median-filtered surface, slope included."
    ),
}

LIDAR_FLAGS = {
    "lidar_no_data": "No point lies in the plot.",
    **height_flags("lidar"),
    "lidar_partial_coverage": f"Under {FULL_COVERAGE:.0%} of the plot has points.",
    "lidar_few_points": f"The plot has fewer than {FEW_POINTS} points, or under one per m².",
    "lidar_faint_crop": f"Plants and soil are hard to tell apart: under {FAINT_COVER:.0%} of the points are "
    "plants, the crop is too low for the scanner's noise, or the imagery shows far more of it.",
    "lidar_unclear_soil": "A layer lies just above the soil, as weeds, a mat, the edge of a bed or merged "
    "echoes give. It counts as plants, so cover and PAI may be off.",
    "lidar_pai_unsure": "So few returns are surely from the soil that PAI may well be off by over 0.3.",
    "lidar_no_ground": "No return came from the soil, so there is no PAI.",
    "lidar_from_photographs": "The cloud is a surface, as photographs give, so there is no PAI.",
    "lidar_missing_returns": "Many pulses did not come back, as over water, so cover and PAI read high.",
}
