"""Write the mosaic, the cube and the surface model, a few tiles at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import rasterio
from rasterio.windows import Window

from uavlai.files import PathLike
from uavlai.simulation import optics
from uavlai.simulation.field import CRS, EAST, ELEVATION, NORTH, Field, Flight
from uavlai.simulation.scene import Patch, appearance, photographed
from uavlai.threads import thread_map

_TILE = 256
_TILED = {"tiled": True, "blockxsize": _TILE, "blockysize": _TILE, "compress": "deflate"}
_EXPOSURE = 2.2
_NO_HEIGHT = -9999.0


def write_rgb(field: Field, flight: Flight, path: PathLike, **options: Any) -> None:
    """Write an 8-bit mosaic with alpha, by default tiled and deflated.

    Parameters
    ----------
    field : Field
        The trial.
    flight : Flight
        How it is recorded.
    path : path
        The file to write. One of the same name is replaced.
    **options
        GDAL's creation options.

    Returns
    -------
    None

    Examples
    --------
    >>> from uavlai.simulation import Field, Flight, write_rgb
    >>> field = Field(plots=1, columns=1, rows=2, plot_length=2, margin=1, lai=2, height=0.5)
    >>> write_rgb(field, Flight(rgb_pixel=0.04), "rgb.tif")
    """
    nm = np.arange(400.0, 700, 5)
    response = optics.camera_response(nm)
    colours, tints = optics.materials(nm, field.soil) @ response, optics.lights(nm) @ response

    def picture(patch: Patch, random: np.random.Generator) -> np.ndarray:
        pixel = patch.pixel
        wider = Patch(patch.west - pixel, patch.north + pixel, pixel, patch.rows + 2, patch.columns + 2)
        material, light = appearance(field, wider)
        linear = np.tensordot(colours.T, material, 1) * np.tensordot(tints.T, light, 1)
        linear = 0.6 * linear[:, 1:-1] + 0.2 * (linear[:, :-2] + linear[:, 2:])  # the lens blurs
        linear = 0.6 * linear[:, :, 1:-1] + 0.2 * (linear[:, :, :-2] + linear[:, :, 2:])
        levels = 269 * (_EXPOSURE * linear) ** (1 / 2.4) - 14  # sRGB
        levels += 5 * random.random(levels.shape, np.float32) - 2
        image = np.full((4, patch.rows, patch.columns), 255, np.uint8)
        image[:3] = np.clip(levels, 0, 255)
        return image * field.surveyed(*patch.centres())

    options = {**_TILED, "photometric": "RGB", "alpha": "YES", "predictor": 2, **options}
    with _create(field, path, flight.rgb_pixel, count=4, dtype="uint8", **options) as file:
        for window, image in _tiles(field, flight, file, 2 * _TILE, picture):
            file.write(image, window=window)


def write_surface(field: Field, flight: Flight, path: PathLike, **options: Any) -> None:
    """Write elevations in m as photogrammetry gives them: smoothed and noisy. Bare, they are the terrain.

    Parameters
    ----------
    field : Field
        The trial.
    flight : Flight
        How it is recorded.
    path : path
        The file to write. One of the same name is replaced.
    **options
        GDAL's creation options.

    Returns
    -------
    None

    Examples
    --------
    >>> from uavlai.simulation import Field, Flight, write_surface
    >>> field = Field(plots=1, columns=1, rows=2, plot_length=2, margin=1, lai=2, height=0.5)
    >>> write_surface(field, Flight(smear=0.05), "dsm.tif")
    """

    def heights(patch: Patch, random: np.random.Generator) -> np.ndarray:
        top = photographed(field, patch, flight.smear)
        top += ELEVATION + flight.z_offset + 0.25 * flight.noise * random.standard_normal(top.shape)
        return np.where(field.surveyed(*patch.centres()), top, _NO_HEIGHT)

    options = {**_TILED, "predictor": 3, "nodata": _NO_HEIGHT, **options}
    with _create(field, path, flight.surface_pixel, count=1, dtype="float32", **options) as file:
        for window, top in _tiles(field, flight, file, _TILE, heights):
            file.write(top, 1, window=window)


def write_cube(field: Field, flight: Flight, path: PathLike, dtype: str = "uint16", **options: Any) -> None:
    """Write reflectance in the flight's bands, by default as a striped GeoTIFF. A pixel mixes nine rays.

    Parameters
    ----------
    field : Field
        The trial.
    flight : Flight
        How it is recorded.
    path : path
        The file to write. One of the same name is replaced.
    dtype : str
        "uint16" holds reflectance times 10,000, and "float32" reflectance itself.
    **options
        GDAL's creation options.

    Returns
    -------
    None

    Examples
    --------
    >>> from uavlai.simulation import Field, Flight, write_cube
    >>> field = Field(plots=1, columns=1, rows=2, plot_length=2, margin=1, lai=2, height=0.5)
    >>> write_cube(field, Flight(cube_pixel=0.1, bands=20), "hsi.tif")
    """
    bands = flight.bands
    nm = np.array(bands, float) if isinstance(bands, tuple) else np.linspace(400, 1000, bands).round(2)
    scale = 10_000 if dtype == "uint16" else 1
    spectra = scale * (optics.materials(nm, field.soil)[:, None] * optics.lights(nm)).reshape(-1, nm.size)
    # Silicon sees least at both ends of its range. Drawing every value afresh would take most of the time.
    random = np.random.default_rng([field.seed, flight.seed, 6])
    deviation = scale * (0.002 + 0.01 * ((nm - 680) / 320) ** 4)
    noises = (deviation * random.standard_normal((4096, nm.size))).astype(np.float32)

    def mixture(patch: Patch, _: np.random.Generator) -> np.ndarray:
        material, light = (_by_pixel(shares, 3) for shares in appearance(field, _finer(patch, 3)))
        shares = (material @ light.swapaxes(2, 3)).reshape(patch.rows, patch.columns, -1) / 9
        return shares * field.surveyed(*patch.centres())[..., None]

    def record(window: Window, shares: np.ndarray) -> None:
        values = shares.reshape(-1, len(spectra)) @ spectra
        values += noises.take(random.integers(len(noises), size=len(values)), axis=0)
        values[~shares.any(axis=2).ravel()] = 0
        values = np.maximum(values, 0, out=values).astype(dtype, copy=False)
        file.write(values.reshape(*shares.shape[:2], -1).transpose(2, 0, 1), window=window)

    with _create(field, path, flight.cube_pixel, count=nm.size, dtype=dtype, **options) as file:
        _label_bands(file, nm, scale)
        block_rows, block_columns = file.block_shapes[0]
        pending = []
        for window, shares in _tiles(field, flight, file, _TILE, mixture):
            if block_columns < file.width:
                record(window, shares)
                continue
            # Strips are written whole, or GDAL would read each back for every tile.
            pending.append(shares)
            if window.col_off + window.width == file.width:
                across, pending = np.hstack(pending), []
                step = max(block_rows, 8)
                for row in range(0, len(across), step):
                    strip = across[row : row + step]
                    record(Window(0, window.row_off + row, file.width, len(strip)), strip)


def _label_bands(file: Any, nm: np.ndarray, scale: int) -> None:
    if file.driver == "ENVI":
        listed = "{" + ", ".join(map(str, nm)) + "}"
        file.update_tags(ns="ENVI", wavelength=listed, wavelength_units="nm", reflectance_scale_factor=scale)
        return
    file.scales = [1 / scale] * nm.size
    for band, wavelength in enumerate(nm, 1):
        file.update_tags(band, wavelength=wavelength, wavelength_units="nm")
        file.set_band_description(band, f"{wavelength} nm")


@contextmanager
def _create(field: Field, path: PathLike, pixel: float, **profile: Any) -> Iterator[Any]:
    west, south, east, north = field.extent
    profile = {
        "driver": "GTiff",
        "crs": CRS,
        "transform": rasterio.Affine(pixel, 0, EAST + west, 0, -pixel, NORTH + north),
        "width": int(np.ceil((east - west) / pixel)),
        "height": int(np.ceil((north - south) / pixel)),
        **profile,
    }
    with rasterio.Env(GDAL_CACHEMAX=128_000_000), rasterio.open(path, "w", **profile) as file:
        file.update_tags(TIFFTAG_IMAGEDESCRIPTION="Simulated by uavlai")
        yield file


def _tiles(
    field: Field,
    flight: Flight,
    file: Any,
    size: int,
    draw: Callable[[Patch, np.random.Generator], np.ndarray],
) -> Iterator[tuple[Window, np.ndarray]]:
    """Draw the file's tiles in reading order. The grid stays put, and a flight's shift moves the scene."""
    pixel, height, width = file.res[0], file.height, file.width
    west, north = field.extent[0] - flight.shift[0], field.extent[3] - flight.shift[1]

    def tile(corner: tuple[int, int]) -> tuple[Window, np.ndarray]:
        row, column = corner
        rows, columns = min(size, height - row), min(size, width - column)
        patch = Patch(west + column * pixel, north - row * pixel, pixel, rows, columns)
        random = np.random.default_rng([field.seed, flight.seed, 5, row, column])
        return Window(column, row, columns, rows), draw(patch, random)

    return thread_map(tile, ((i, j) for i in range(0, height, size) for j in range(0, width, size)))


def _finer(patch: Patch, rays: int) -> Patch:
    return Patch(patch.west, patch.north, patch.pixel / rays, patch.rows * rays, patch.columns * rays)


def _by_pixel(values: np.ndarray, rays: int) -> np.ndarray:
    """From (band, row, column) of a finer patch to (row, column, band, ray)."""
    bands, rows, columns = len(values), values.shape[1] // rays, values.shape[2] // rays
    split = values.reshape(bands, rows, rays, columns, rays)
    return split.transpose(1, 3, 0, 2, 4).reshape(rows, columns, bands, rays * rays)
