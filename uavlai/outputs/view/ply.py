"""A plot's points as a binary PLY file, in map coordinates."""

import warnings
from pathlib import Path

import numpy as np

from uavlai.outputs.view.scene import point_colours
from uavlai.sensors.previews import PlotCloud

# Single precision would round a northing to half a metre.
_PROPERTIES = {
    **dict.fromkeys(("x", "y", "z"), "double"),
    **dict.fromkeys(("red", "green", "blue"), "uchar"),
    "height": "float",
    "classification": "uchar",
}
_TYPES = {"double": "<f8", "float": "<f4", "uchar": "u1"}


def write_ply(cloud: PlotCloud, path: Path) -> None:
    """Each point with its colour in the view, its height above the terrain and its ASPRS class."""
    colours = np.round(255 * point_colours(cloud)).T
    vertices = np.rec.fromarrays(
        [cloud.x, cloud.y, cloud.z, *colours, cloud.height, cloud.kind],
        dtype=[(name, _TYPES[kind]) for name, kind in _PROPERTIES.items()],
    )
    authority = cloud.crs.to_authority()
    # Readers limit a header line to about 1,000 characters, which rules out WKT.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        crs = ":".join(authority) if authority else cloud.crs.to_proj4()
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment crs {crs}",
        "comment metres; classification 2 ground, 3 plant, 7 low stray, 18 high stray",
        f"element vertex {len(vertices)}",
        *(f"property {kind} {name}" for name, kind in _PROPERTIES.items()),
        "end_header\n",
    ]
    with path.open("wb") as file:
        file.write("\n".join(header).encode("ascii", "replace"))
        file.write(vertices.data)
