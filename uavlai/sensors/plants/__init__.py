"""What the masks of colour mosaics and cubes share. The setting stands here, so that help is instant."""

import os
from typing import Any

from uavlai.errors import InputError
from uavlai.settings import Setting


def _file(value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError("Setting examples takes one file. Save the polygons, and give the file's path.")
    return str(value)


EXAMPLES = Setting(
    help="Polygons with a 'class' column, such as plant, soil and weed, that teach the mask.",
    parse=_file,
    changes="values",
    per_flight=True,
    is_file=True,
    metavar="FILE",
)
