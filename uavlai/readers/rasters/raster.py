"""One raster file: its header, checked, and windows of its pixels with their mask."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
import shapely
from rasterio.enums import Interleaving, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.transform import Affine
from rasterio.windows import Window

from uavlai.errors import InputError
from uavlai.files import PathLike
from uavlai.methods.geometry.pixels import FillRule, has_data
from uavlai.readers.crs import crs_name, parse_crs
from uavlai.readers.rasters.envi import envi_crs, envi_layout, envi_transform, header_of, read_header
from uavlai.readers.rasters.formats import identify
from uavlai.readers.rasters.storage import PlainLayout, tiff_layout
from uavlai.settings import Settings

# A GeoPackage table has room for 1,998 columns, and two are the keys.
MOST_BANDS = 1996
LARGEST_BLOCK_BYTES = 2**31
# -9999, -10000, -32767 and -3.4e38 are all in use as fill, often undeclared.
_LOWEST, _HIGHEST = -9998.0, 1e30


@dataclass(eq=False)
class Raster:
    """A raster file. The reader of each kind of data settles `bands`, `gain` and `offset` after opening.

    `bands` are the positions (from 0) of the stored bands that carry data, in the order they are wanted.
    A stored value times `gain` plus `offset`, both by stored band, is the quantity. A pixel has no data
    where `alpha` or the file's own mask is 0, or by the `fill` rule.
    `metadata` holds the ENVI header, or the tags of another format, by lower-case key.
    """

    path: Path
    driver: str
    files: list[Path]
    crs: pyproj.CRS | None
    transform: Affine
    height: int
    width: int
    count: int
    dtype: np.dtype
    block: tuple[int, int]
    by_pixel: bool
    plain: PlainLayout | None
    masked: bool
    nodata: float | None
    metadata: dict[str, str]
    bands: np.ndarray
    alpha: int | None
    gain: np.ndarray
    offset: np.ndarray
    fill: FillRule
    notes: list[str] = field(default_factory=list)
    findings: dict[str, Any] = field(default_factory=dict)
    _idle: list[Any] = field(default_factory=list, repr=False)

    @contextmanager
    def dataset(self) -> Iterator[Any]:
        """A GDAL dataset that no other thread is using."""
        try:
            dataset = self._idle.pop()
        except IndexError:
            # Direct reads go past GDAL's cache, which is slow with many bands but spares a picture's halos.
            direct = self.plain is not None or self.count > 4
            dataset = _open(self.path, self.driver, quiet=self.transform.is_identity, direct=direct)
        try:
            yield dataset
        except (RasterioError, UnicodeError) as error:
            raise _unreadable(self.path, error) from None
        finally:
            self._idle.append(dataset)

    def close(self) -> None:
        """Let go of the file and its decoded blocks. It is opened again when needed."""
        while self._idle:
            self._idle.pop().close()

    def read(self, window: Window, shape: tuple[int, int] | None = None) -> tuple[np.ndarray, Any]:
        """All stored bands as (rows, cols, bands), and the file's own mask if it has one.

        With a `shape`, the window is thinned to that many rows and columns.
        """
        rows, cols = shape or (window.height, window.width)
        values = mask = None
        if self.plain and not shape:
            values = self.plain.view(window.row_off, window.col_off, rows, cols)
        if values is None:
            # A buffer in the file's own order spares GDAL from rearranging the values.
            if self.by_pixel:
                values = np.empty((rows, cols, self.count), self.dtype)
            else:
                values = np.empty((self.count, rows, cols), self.dtype).transpose(1, 2, 0)
            with self.dataset() as dataset:
                dataset.read(window=window, out=values.transpose(2, 0, 1))
        if self.masked:
            with self.dataset() as dataset:
                mask = dataset.read_masks(1, window=window, out_shape=(rows, cols))
        return values, mask

    def valid(self, values: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        """Which pixels of what `read` returned have data."""
        valid = has_data(values, np.sort(self.bands), self.fill)
        if self.alpha is not None:
            valid &= values[..., self.alpha] > 0
        if mask is not None:
            valid &= mask > 0
        return valid

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """Stored values (bands last) as the quantity in float32, with only the wanted bands."""
        with np.errstate(over="ignore", invalid="ignore"):
            quantity = values.take(self.bands, axis=-1).astype(np.float32, copy=False)
            if (self.gain[self.bands] != 1).any() or self.offset[self.bands].any():
                quantity *= self.gain[self.bands].astype(np.float32)
                quantity += self.offset[self.bands].astype(np.float32)
        return quantity

    def expect(self, low: float, high: float) -> None:
        """Take a value that is in every band as fill, if the quantity would be outside this range."""
        band = self.bands.min()
        least, most = sorted((np.array([low, high]) - self.offset[band]) / self.gain[band])
        self.fill = self.fill._replace(usual=(least, most))

    @property
    def mapped(self) -> bool:
        """Whether windows are views of the file. Otherwise a read costs whole blocks."""
        return self.plain is not None and not self.plain.scattered

    @property
    def block_bytes(self) -> int:
        """The size of one block of all bands, decoded."""
        return math.prod(self.block) * self.count * self.dtype.itemsize

    @property
    def footprint(self) -> shapely.Polygon:
        """The outline of the grid in its CRS."""
        cols, rows = np.array([[0, self.width, self.width, 0], [0, 0, self.height, self.height]])
        return shapely.Polygon(np.column_stack(apply(self.transform, cols, rows)))

    @cached_property
    def pixel_size_m(self) -> tuple[float, float]:
        """A pixel's width and height in metres, at the middle of the grid."""
        assert self.crs is not None
        x, y = apply(
            self.transform, self.width / 2 + np.array([1, 0, 0]), self.height / 2 + np.array([0, 0, 1])
        )
        if self.crs.is_geographic:
            across, down = self.crs.get_geod().line_lengths(x, y)  # type: ignore[union-attr]
        elif self.crs.is_projected and "Mercator" in (name := self.crs.to_2d().name) and "Pseudo" in name:
            across, down = np.hypot(np.diff(x), np.diff(y)) / np.cosh(y[0] / 6378137)
        else:
            across, down = np.hypot(np.diff(x), np.diff(y)) * self.crs.axis_info[0].unit_conversion_factor
        return float(across), float(down)

    @property
    def facts(self) -> dict[str, str]:
        """Short texts that describe the file to the user."""
        sizes = dict.fromkeys(f"{100 * size:.1f}" for size in self.pixel_size_m)
        return {
            "CRS": crs_name(self.crs),
            "resolution": f"{' x '.join(sizes)} cm",
            "size": f"{self.width:,} x {self.height:,} pixels",
            "bands": f"{len(self.bands)} of {self.dtype}",
            **{name.replace("_", " "): str(value) for name, value in self.findings.items()},
        }


def apply(transform: Affine, x: Any, y: Any) -> tuple[Any, Any]:
    """An affine transform of coordinates or arrays of them."""
    return transform.a * x + transform.b * y + transform.c, transform.d * x + transform.e * y + transform.f


def shifted(transform: Affine, col: float, row: float, across: float = 1, down: float = 1) -> Affine:
    """The transform of a grid that starts at this column and row, with pixels so many times as large."""
    x, y = apply(transform, col, row)
    return Affine(transform.a * across, transform.b * down, x, transform.d * across, transform.e * down, y)


def just_inside(value: float, dtype: np.dtype) -> float:
    """The next stored number towards zero."""
    return float(np.nextafter(np.float32(value), 0) if dtype.kind == "f" else value - np.sign(value))


def open_raster(path: PathLike, settings: Settings) -> Raster:
    """Read and check a header. A file that is not georeferenced is refused only once plots are placed."""
    file, driver, files = identify(path)
    if driver == "VRT":
        for source in files:
            if source.suffix.lower() == ".hdr":
                open_raster(source, settings)  # The VRT would read zeros from a truncated ENVI file.
    with _open(file, driver, quiet=True) as dataset:
        _check_header(file, dataset)
        tags = {**dataset.tags(), **dataset.tags(ns="ENVI")}
        metadata = {key.lower().replace("_", " "): value.strip("{} \n") for key, value in tags.items()}
        plain = tiff_layout(file, dataset) if driver == "GTiff" else None
        transform, crs = dataset.transform, _stated_crs(dataset)
        # ENVI also keeps the wavelengths and scale of a GeoTIFF in a header beside it.
        if header := header_of(file):
            entries = read_header(header)
            if driver == "ENVI":
                plain, transform = envi_layout(file, dataset, entries), envi_transform(dataset, entries)
                crs, metadata = envi_crs(crs, entries), metadata | entries
            elif (
                entries.get("bands") == str(dataset.count) and "tiff" in entries.get("file type", "").lower()
            ):
                metadata = entries | metadata
        alphas = [band for band, colour in enumerate(dataset.colorinterp) if colour.name == "alpha"]
        alpha = alphas[-1] if alphas and alphas[-1] == dataset.count - 1 > 0 else None
        dtype = np.dtype(dataset.dtypes[0])
        nodata = dataset.nodata if dataset.nodata is not None and math.isfinite(dataset.nodata) else None
        if nodata is not None and dtype.kind == "f" and abs(nodata) < _HIGHEST:
            nodata = float(dtype.type(nodata))
        # A negative no-data value spoils a pixel even if only one band has it; 0 or 255 may be a reading.
        lowest = just_inside(nodata, dtype) if nodata is not None and _LOWEST <= nodata < 0 else _LOWEST
        raster = Raster(
            path=file,
            driver=driver,
            files=files,
            crs=crs,
            transform=transform,
            height=dataset.height,
            width=dataset.width,
            count=dataset.count,
            dtype=dtype,
            block=plain.block if plain and not plain.scattered else dataset.block_shapes[0],
            by_pixel=dataset.interleaving == Interleaving.pixel,
            plain=plain,
            masked=dataset.mask_flag_enums[0] == [MaskFlags.per_dataset],
            nodata=nodata,
            metadata=metadata,
            bands=np.arange(dataset.count - (alpha is not None)),
            alpha=alpha,
            gain=np.array(dataset.scales),
            offset=np.array(dataset.offsets),
            fill=FillRule((0.0, nodata or 0.0), (lowest, _HIGHEST)),
        )
    if raster.crs is None and settings.crs:
        raster.crs = parse_crs(settings.crs)
        raster.notes.append(f"{file.name} states no CRS; {crs_name(raster.crs)} was given for it.")
    return raster


def _open(path: Path, driver: str, quiet: bool, direct: bool = False) -> Any:
    # Only with a second thread can GDAL decode straight into our buffer.
    options = rasterio.Env(GTIFF_DIRECT_IO=direct, GDAL_NUM_THREADS=2, RAW_CHECK_FILE_SIZE=False)
    # Changing the warning filters is not safe on threads, and those only ever open georeferenced files.
    hush = warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
    try:
        with options, hush if quiet else nullcontext():
            return rasterio.open(path, driver=driver)
    except (RasterioError, UnicodeError) as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: BaseException) -> InputError:
    while error.__cause__:
        error = error.__cause__
    return InputError(
        f"{path}: cannot be read ({str(error).strip().rstrip('.')}). "
        "It or its header may be damaged or truncated: copy or export it again."
    )


def _stated_crs(dataset: Any) -> pyproj.CRS | None:
    crs = pyproj.CRS.from_user_input(dataset.crs) if dataset.crs else None
    # GDAL makes up a nameless local system for ENVI's "Arbitrary" and for incomplete GeoTIFF keys.
    if crs and crs.is_engineering and crs.name.lower() in ("arbitrary", "unnamed", "unknown", ""):
        return None
    return crs


def _check_header(path: Path, dataset: Any) -> None:
    if len(set(dataset.dtypes)) != 1 or "complex" in dataset.dtypes[0]:
        kinds = ", ".join(sorted(set(dataset.dtypes))) or "no"
        raise InputError(f"{path}: has {kinds} bands. Export it with one real data type for all bands.")
    if not (
        np.isfinite([*dataset.scales, *dataset.offsets, *dataset.transform]).all() and all(dataset.scales)
    ):
        raise InputError(f"{path}: its band scales or its georeferencing are not numbers. Export it again.")
    if dataset.count > MOST_BANDS:
        raise InputError(
            f"{path}: has {dataset.count:,} bands, and a GeoPackage holds {MOST_BANDS:,}. Bin or drop bands."
        )
    together = dataset.count if dataset.interleaving == Interleaving.pixel else 1
    block = math.prod(dataset.block_shapes[0]) * together * np.dtype(dataset.dtypes[0]).itemsize
    if block > LARGEST_BLOCK_BYTES:
        raise InputError(
            f"{path}: is stored in blocks of {block / 2**30:.1f} GB, and the limit is 2 GB. "
            "Convert it with gdal_translate -co TILED=YES."
        )
