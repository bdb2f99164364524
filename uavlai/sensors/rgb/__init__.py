"""RGB orthomosaics. The settings stand here, apart from the libraries, so that help is instant."""

from uavlai.sensors.extras.settings import EXTRAS
from uavlai.sensors.plants import EXAMPLES
from uavlai.settings import Setting

PREFIX, TITLE, FILE_TITLE = "rgb", "RGB camera", "RGB mosaic"
SETTINGS = {
    "rgb_mask": Setting(
        "auto", "How soil is removed from the mosaic.", choices=("auto", "otsu", "none"), metavar="NAME"
    ),
    "rgb_white": Setting(
        None,
        "The stored value of full white. Default: from the file's type and values.",
        (1e-6, 1e10),
        changes="values",
        per_flight=True,
    ),
    "examples": EXAMPLES,
    **EXTRAS,
}
