"""RGB orthomosaics. The settings stand here, apart from the libraries, so that help is instant."""

from uavlai.sensors.extras.settings import EXTRAS
from uavlai.settings import Setting

PREFIX = "rgb"
SETTINGS = {
    "rgb_mask": Setting(
        "auto", "How soil is removed from the mosaic.", choices=("auto", "otsu", "none"), metavar="NAME"
    ),
    **EXTRAS,
}
