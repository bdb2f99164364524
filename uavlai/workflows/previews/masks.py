"""A few plots' pixels and plant masks, by the rule that the run recorded."""

import math

import numpy as np
import shapely
from rasterio.transform import Affine

from uavlai.methods.geometry.frame import PlotFrame
from uavlai.outputs.figures.masks import PlotPicture
from uavlai.readers.crs import metric_crs, reproject
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.regrid import onto_grid, paste_into
from uavlai.sensors.source import Source
from uavlai.workflows.previews.flights import own_flags, stored

PICTURE_PIXELS = 100_000
# The most pixels of a picture for each pixel of the mosaic. More would add no detail.
_FINEST = 2
_MARGIN = 0.08
_WIDEST_HALO = 100


class _Canvas:
    """A plot's picture, filled piece by piece so that its size does not matter."""

    def __init__(self, outline: shapely.Geometry, crs: object, pixels: float, pixel_m: float) -> None:
        self.outline, self.crs, self.frame = outline, crs, PlotFrame.of(outline)
        self.margin = _MARGIN * math.sqrt(self.frame.size.prod())
        self.size = self.frame.size + 2 * self.margin
        per_m = math.sqrt(min(pixels / self.size.prod(), _FINEST / pixel_m**2))
        cols, rows = np.ceil(self.size * per_m).astype(int)
        along, down = self.frame.axes * [[self.size[0] / cols], [-self.size[1] / rows]]
        corner = self.frame.middle - (along * cols + down * rows) / 2
        self.transform = Affine(along[0], down[0], corner[0], along[1], down[1], corner[1])
        # The three colours, then 0 for surroundings, 1 for background and 2 for plant.
        self.image = np.full((rows, cols, 4), np.nan, np.float32)
        self.counted = self.image.copy()

    def add(self, piece: Piece, values: np.ndarray, plant: np.ndarray) -> None:
        layers = np.dstack([values, piece.inside.astype(np.uint8) + plant])
        row, col, layers, valid = onto_grid(
            piece.transform, piece.raster.crs, self.transform, self.crs, layers, piece.valid
        )
        paste_into(self.image, row, col, layers, valid)
        paste_into(self.counted, row, col, layers, valid & (layers[..., 3] > 0))

    def picture(self, title: str, remark: str) -> PlotPicture:
        image = np.where(np.isnan(self.counted), self.image, self.counted)
        rings = shapely.get_rings(shapely.get_parts(self.outline))
        local = [self.frame.local(shapely.get_coordinates(ring)) + self.size / 2 for ring in rings]
        return PlotPicture(title, remark, image[..., :3], image[..., 3] == 1, tuple(self.size), local)


def plot_pictures(
    flight: Source, titles: dict[int, str], pixels: float = PICTURE_PIXELS
) -> list[PlotPicture]:
    """The pictures of an image sensor, each of at most so many `pixels`."""
    mosaic, classify, least_halo = flight.imagery
    crs = metric_crs(flight.plots)
    shapes = reproject(flight.plots.iloc[list(titles)], crs)
    pixel = min(min(raster.pixel_size_m) for raster in mosaic.rasters)
    canvases = {plot: _Canvas(shape, crs, pixels, pixel) for plot, shape in zip(titles, shapes, strict=True)}
    halo = math.ceil(1.5 * max(canvas.margin for canvas in canvases.values()) / pixel)
    halo, only = min(max(halo, least_halo), _WIDEST_HALO), np.isin(np.arange(len(flight.plots)), list(titles))
    for plot, answer in mosaic.map(lambda piece: (piece, *classify(piece)), halo=halo, only=only):
        canvases[plot].add(*answer)

    pictures, flags, cover = [], own_flags(flight), stored(flight, "cover")
    for plot, canvas in canvases.items():
        share = "No mask" if np.isnan(cover[plot]) else f"Cover {cover[plot]:.2f}"
        pictures.append(canvas.picture(titles[plot], "; ".join([share, *flags[plot][:2]])))
    return pictures
