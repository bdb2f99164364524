"""What the 3D view draws, as plain arrays: coloured points and the terrain's triangles."""

from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgb

from uavlai.methods.canopy.plant_points import GROUND, PLANT
from uavlai.methods.geometry.polygon import all_edges
from uavlai.sensors.previews import PlotCloud

GROUND_COLOUR, TERRAIN_COLOUR, STRAY_COLOUR = "#7A4310", "#E3CFA8", "#D1339B"
# Lightness carries the height, so that it reads under colour blindness.
_PLANT_COLOURS = ListedColormap(colormaps["viridis"](np.linspace(0.35, 1, 256)))
_LEAST_TOP_M = 0.1


@dataclass(frozen=True)
class Scene:
    """Metres from the plot's middle at ground level, since graphics cards work in single precision.

    `points` holds positions and colours for plants, ground and strays. `outline` is a list of segments.
    """

    points: dict[str, tuple[np.ndarray, np.ndarray]]
    vertices: np.ndarray
    triangles: np.ndarray
    outline: np.ndarray


def height_scale(cloud: PlotCloud) -> ScalarMappable:
    """Plant colours by height, from the terrain to the highest plant point."""
    top = cloud.height[cloud.kind == PLANT].max(initial=_LEAST_TOP_M)
    return ScalarMappable(Normalize(0, top), _PLANT_COLOURS)


def point_colours(cloud: PlotCloud) -> np.ndarray:
    """Red, green and blue from 0 to 1 for each point."""
    plant = height_scale(cloud).to_rgba(cloud.height)[:, :3]
    kind = cloud.kind[:, None]
    return np.select([kind == PLANT, kind == GROUND], [plant, to_rgb(GROUND_COLOUR)], to_rgb(STRAY_COLOUR))


def terrain_mesh(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and triangles of the heights `z` by `y` and `x`. Cells without a height are left open."""
    known = np.isfinite(z)
    number = np.where(known, known.cumsum().reshape(z.shape) - 1, -1)
    a, b, c, d = map(np.ravel, (number[:-1, :-1], number[:-1, 1:], number[1:, 1:], number[1:, :-1]))
    triangles = np.vstack([np.column_stack([a, b, c]), np.column_stack([a, c, d])])
    # Faces are lit from the side on which their corners run anticlockwise.
    if len(triangles) and (x[1] - x[0]) * (y[1] - y[0]) < 0:
        triangles = triangles[:, ::-1]
    east, north = np.meshgrid(x, y)
    return np.column_stack([east[known], north[known], z[known]]), triangles[triangles.min(axis=1) >= 0]


def build_scene(cloud: PlotCloud) -> Scene:
    """The plot with its outline, which is drawn level at the terrain's lowest point."""
    terrain = cloud.z - cloud.height
    origin = np.array([*cloud.outline.centroid.coords[0][:2], np.nanmedian(terrain)])
    xyz, colours = np.column_stack([cloud.x, cloud.y, cloud.z]) - origin, point_colours(cloud)
    plant, ground = cloud.kind == PLANT, cloud.kind == GROUND
    groups = {"plants": plant, "ground": ground, "strays": ~(plant | ground)}
    vertices, triangles = terrain_mesh(cloud.terrain_x, cloud.terrain_y, cloud.terrain)

    ends = all_edges(np.array([cloud.outline]))[0].reshape(-1, 2, 2)
    outline = np.insert(ends, 2, np.nanmin(terrain), axis=2) - origin
    points = {name: (xyz[chosen], colours[chosen]) for name, chosen in groups.items()}
    return Scene(points, vertices - origin, triangles, outline)
