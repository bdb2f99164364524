"""Point clouds."""

from uavlai.sensors.heights import HEIGHT_SETTINGS
from uavlai.settings import Setting

PREFIX, TITLE, FILE_TITLE = "lidar", "LiDAR", "Point cloud"
SETTINGS = {
    **HEIGHT_SETTINGS,
    "ground": Setting(
        "auto", "'classes' takes the cloud's class 2 as the ground.", choices=("auto", "classes")
    ),
    "extinction": Setting(0.5, "The coefficient k of the Beer-Lambert law.", (0.05, 2)),
    "pad_layer": Setting(
        0.1, "Thickness of the layers of lidar_pad, in metres.", (0.01, 10), changes="values"
    ),
    "chunk_points": Setting(500_000, "Points read at a time.", (1, 50_000_000), parse=int, changes="nothing"),
}
