"""A few plots' pixels and plant masks, by the rule that the run recorded."""

import math
from collections.abc import Callable

import numpy as np
import shapely
from rasterio.transform import Affine

from uavlai.methods.vegetation.cube_mask import plant_pixels
from uavlai.methods.vegetation.greenness import REACH
from uavlai.methods.vegetation.indices import INDICES, choose_bands, ndvi
from uavlai.outputs.figures.masks import PlotPicture
from uavlai.readers.crs import metric_crs, reproject
from uavlai.readers.rasters.cube import open_cube
from uavlai.readers.rasters.layers import onto_grid, paste_into
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.orthomosaic import colours, open_orthomosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.sensors.rgb.sensor import recorded_mask
from uavlai.workflows.report.flights import PREFIXES, PlotFrame, RecordedFlight

# From a piece to its three colours and its plant pixels.
Look = Callable[[Piece], tuple[np.ndarray, np.ndarray]]

_PICTURE_PIXELS = 100_000
_MARGIN = 0.08
_WIDEST_HALO = 100
_FALSE_COLOUR_NM = (800, 670, 550)


class _Canvas:
    """A plot's picture, filled piece by piece so that its size does not matter, and sums to check it by."""

    def __init__(self, outline: shapely.Geometry, crs: object) -> None:
        self.outline, self.crs, self.frame = outline, crs, PlotFrame.of(outline)
        self.margin = _MARGIN * math.sqrt(self.frame.size.prod())
        self.size = self.frame.size + 2 * self.margin
        cols, rows = np.ceil(self.size * math.sqrt(_PICTURE_PIXELS / self.size.prod())).astype(int)
        along, down = self.frame.axes * [[self.size[0] / cols], [-self.size[1] / rows]]
        corner = self.frame.middle - (along * cols + down * rows) / 2
        self.transform = Affine(along[0], down[0], corner[0], along[1], down[1], corner[1])
        # The three colours, then 0 for surroundings, 1 for background and 2 for plant.
        self.image = np.full((rows, cols, 4), np.nan, np.float32)
        self.counted = self.image.copy()
        # For the plot and for its plants: pixels, area, and each colour's sum by area.
        self.sums = np.zeros((2, 5))

    def add(self, piece: Piece, values: np.ndarray, plant: np.ndarray) -> None:
        for sums, where in zip(self.sums, (piece.inside, plant), strict=True):
            count = np.count_nonzero(where)
            sums += np.r_[count, piece.weight * np.r_[count, values[where].sum(axis=0, dtype=float)]]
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


def plot_pictures(flight: RecordedFlight, titles: dict[int, str]) -> list[PlotPicture]:
    """The pictures of an RGB mosaic or, in false colour, of a cube."""
    mosaic, look = _open_rgb(flight) if flight.sensor == "rgb" else _open_cube(flight)
    crs = metric_crs(flight.outlines)
    shapes = reproject(flight.outlines.iloc[list(titles)], crs)
    canvases = {plot: _Canvas(shape, crs) for plot, shape in zip(titles, shapes, strict=True)}
    pixel = min(min(raster.pixel_size_m) for raster in mosaic.rasters)
    halo = math.ceil(1.5 * max(canvas.margin for canvas in canvases.values()) / pixel)
    for plot, answer in mosaic.map(
        lambda piece: (piece, *look(piece)),
        halo=min(max(halo, REACH), _WIDEST_HALO),
        only=np.isin(np.arange(len(flight.rows)), list(titles)),
    ):
        canvases[plot].add(*answer)

    pictures, flags = [], flight.flags()
    for plot, canvas in canvases.items():
        flight.confirm(plot, _found(flight.sensor, canvas.sums))
        cover = flight.value(plot, f"{PREFIXES[flight.sensor]}_cover")
        remark = "; ".join(["No mask" if np.isnan(cover) else f"Cover {cover:.2f}", *flags[plot][:2]])
        pictures.append(canvas.picture(titles[plot], remark))
    return pictures


def _open_rgb(flight: RecordedFlight) -> tuple[Mosaic, Look]:
    def look(piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        threshold = flight.value(piece.plot, "qc_rgb_threshold")
        return colours(piece), recorded_mask(piece, flight.record, threshold)

    return open_orthomosaic(flight.paths, flight.outlines, flight.settings), look


def _open_cube(flight: RecordedFlight) -> tuple[Mosaic, Look]:
    mosaic, wavelengths = open_cube(flight.paths, flight.outlines, flight.settings)
    rule = flight.record["mask"]
    shown = [int(abs(wavelengths - nm).argmin()) for nm in _FALSE_COLOUR_NM]
    if pair := choose_bands(INDICES["ndvi"].roles, wavelengths):
        shown[:2] = pair["nir"], pair["red"]

    def look(piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        raster, bands = piece.raster, piece.raster.bands[shown]
        values = np.where(piece.valid[..., None], piece.values[..., bands], 0) * raster.gain[bands]
        values += raster.offset[bands]
        passed = plant_pixels(values[..., 1], values[..., 0], rule["nir"], rule["ndvi"]) if rule else True
        return values, piece.inside & passed

    return mosaic, look


def _found(sensor: str, sums: np.ndarray) -> dict[str, tuple[float, float]]:
    """The stored columns that these pixels give, with room for rounding."""
    (pixels, area, *whole), (plants, plant_area, *plant) = sums
    slack = 2 + 0.001 * pixels
    with np.errstate(divide="ignore", invalid="ignore"):
        if sensor == "rgb":
            means = {
                f"rgb_{name}": (total / plant_area, 0.1) for name, total in zip("rgb", plant, strict=True)
            }
            return {"qc_rgb_pixels": (pixels, slack), "rgb_cover": (plant_area / area, 0.002), **means}
        return {
            "qc_hsi_pixels": (pixels, slack),
            "qc_hsi_plant_pixels": (plants, slack),
            "hsi_ndvi_plot": (ndvi(whole[1], whole[0]), 0.001),
        }
