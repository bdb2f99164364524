"""One raster file as it is stored: its header, checked, and windows of its values."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.enums import Interleaving, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.transform import Affine
from rasterio.windows import Window

from uavlai.errors import InputError
from uavlai.files import PathLike
from uavlai.readers.crs import crs_beside
from uavlai.readers.patterns import beside
from uavlai.readers.rasters.envi import envi_crs, envi_layout, envi_transform, header_of, read_header
from uavlai.readers.rasters.formats import identify, masks_and_overviews, vrt_sources
from uavlai.readers.rasters.head_start import decoded_already
from uavlai.readers.rasters.kept_tiles import KeptTiles
from uavlai.readers.rasters.large_blocks import LargeBlocks, large_blocks
from uavlai.readers.rasters.storage import PlainLayout, tiff_layout
from uavlai.threads import worker_count

# A GeoPackage table has room for 1,998 columns, and two are the keys.
MOST_BANDS = 1996
LARGEST_BLOCK_BYTES = 2**31
_DEEPEST_VRT = 4


@dataclass(frozen=True, eq=False)
class RasterFile:
    """What a raster's header says. It is read once and never changed.

    Attributes
    ----------
    path, driver, files
        The file that holds the values, GDAL's name for its format, and all the files that are read for it.
    crs, transform
        The coordinate system, if stated, and the map from columns and rows to it.
    height, width, count, dtype, nodata
        The rows, columns and stored bands, their type, and the declared no-data value.
    gain, offset
        By stored band: the quantity is the stored value times `gain` plus `offset`.
    units, descriptions
        By stored band, or an empty text.
    alpha
        The position of the band that is 0 where there is no data, if there is one.
    metadata
        The ENVI header, or the tags of another format, by lower-case key.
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
    nodata: float | None
    gain: np.ndarray
    offset: np.ndarray
    units: list[str]
    descriptions: list[str]
    alpha: int | None
    metadata: dict[str, str]
    block: tuple[int, int]
    _by_pixel: bool
    _masked: bool
    _plain: PlainLayout | None
    _large: LargeBlocks | None
    _idle: list[Any]
    _kept: KeptTiles

    @contextmanager
    def dataset(self) -> Iterator[Any]:
        """A GDAL dataset that no other thread is using."""
        try:
            dataset = self._idle.pop()
        except IndexError:
            dataset = _open(self.path, self.driver, quiet=self.transform.is_identity)
        try:
            with _reading(self.path):
                yield dataset
        finally:
            self._idle.append(dataset)

    def close(self) -> None:
        """Let go of the file and its decoded blocks. It is opened again when needed."""
        while self._idle:
            self._idle.pop().close()
        self._kept.forget()

    def keep_tiles(self, room: int) -> None:
        """Keep so many bytes of the tiles that are read. After a call with 0, the next `close` frees them."""
        self._kept.room = room

    def read(
        self, window: Window, shape: tuple[int, int] | None = None, into: np.ndarray | None = None
    ) -> tuple[np.ndarray, Any]:
        """All stored bands as (rows, cols, bands), and the file's own mask if it has one.

        With a `shape`, the window is thinned to that many rows and columns. The values are put `into` a part
        of what `room` gave, if there is one.
        """
        rows, cols = shape or (window.height, window.width)
        values = mask = None
        if self._plain and not shape:
            values = self._plain.view(window.row_off, window.col_off, rows, cols)
        elif not shape:
            values = decoded_already(self.path, window)
        if values is None:
            values = self.room(rows, cols) if into is None else into
            if self._large and not shape:
                self._large.read(window.row_off, window.col_off, values, checked=into is not None)
            else:
                with self.dataset() as dataset:
                    if shape:
                        dataset.read(window=window, out=values.transpose(2, 0, 1))
                    else:
                        self._kept.read(dataset, window, values.transpose(2, 0, 1))
        elif into is not None:
            into[:] = values
        if self._masked:
            with self.dataset() as dataset:
                mask = dataset.read_masks(1, window=window, out_shape=(rows, cols))
        return values, mask

    def room(self, rows: int, cols: int) -> np.ndarray:
        """An empty (rows, cols, bands) in the file's own order, which spares GDAL from rearranging values."""
        if self._by_pixel:
            return np.empty((rows, cols, self.count), self.dtype)
        return np.empty((self.count, rows, cols), self.dtype).transpose(1, 2, 0)

    @property
    def mapped(self) -> bool:
        """Whether windows are views of the file. Otherwise a read costs whole blocks."""
        return self._plain is not None and not self._plain.scattered

    @property
    def block_bytes(self) -> int:
        """The size of one block of all bands, decoded."""
        return math.prod(self.block) * self.count * self.dtype.itemsize

    @property
    def decoding_bytes(self) -> int:
        """The memory that reading a block takes. GDAL holds it compressed and decoded, beside our copy."""
        return self.block_bytes * (1 if self._large else 3)


def open_file(path: PathLike, depth: int = 0) -> RasterFile:
    """Read and check a header. A file that is not georeferenced is refused only once plots are placed."""
    file, driver = identify(path)
    if depth > _DEEPEST_VRT:
        raise InputError(f"{file}: lies under VRTs that refer to each other. Give the files themselves.")
    sources = [open_file(source, depth + 1) for source in vrt_sources(file)] if driver == "VRT" else []
    for other in masks_and_overviews(file):
        with _open(other, "GTiff", quiet=True) as dataset:
            _check_local(other, dataset)
    with _reading(file), _open(file, driver, quiet=True) as dataset:
        _check_local(file, dataset)
        _check_header(file, dataset)
        # GDAL lists what it reads itself. It does not look into a VRT's sources, or at what we read for it.
        listed = [*dataset.files, *(name for source in sources for name in source.files)]
        files = list(dict.fromkeys([file, *map(Path, listed), *beside(file, ".hdr", ".prj", ".stac.json")]))
        tags = {**dataset.tags(), **dataset.tags(ns="ENVI")}
        metadata = {key.lower().replace("_", " "): value.strip("{} \n") for key, value in tags.items()}
        plain = tiff_layout(file, dataset) if driver == "GTiff" else None
        transform, crs = dataset.transform, _stated_crs(dataset)
        # ENVI also keeps the wavelengths and scale of a GeoTIFF in a header beside it.
        if header := header_of(file):
            entries = read_header(header)
            kind = entries.get("file type", "").lower()
            if driver == "ENVI":
                plain, transform = envi_layout(file, dataset, entries), envi_transform(dataset, entries)
                crs, metadata = envi_crs(crs, entries), metadata | entries
            elif entries.get("bands") == str(dataset.count) and "tiff" in kind:
                metadata = entries | metadata
        dtype, nodata = np.dtype(dataset.dtypes[0]), dataset.nodata
        # Half floats are read as single ones. GDAL before 3.11 does that by itself, and says so in NBITS.
        half = dtype == np.float16 or dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS") == "16"
        if dtype.kind == "f":
            stored = np.dtype(np.float16) if half else dtype
            dtype, plain = np.promote_types(dtype, np.float32), None if half else plain
            if nodata is not None and abs(nodata) <= float(np.finfo(stored).max):
                nodata = float(stored.type(nodata))
        mask = set(dataset.mask_flag_enums[0])
        grid = crs or crs_beside(file), transform, dataset.height, dataset.width
        return RasterFile(
            *(file, driver, files, *grid, dataset.count, dtype),
            nodata=nodata if nodata is not None and math.isfinite(nodata) else None,
            gain=np.array(dataset.scales),
            offset=np.array(dataset.offsets),
            units=[(text or "").strip() for text in dataset.units],
            descriptions=[(text or "").strip() for text in dataset.descriptions],
            alpha=last if (last := dataset.count - 1) and dataset.colorinterp[last].name == "alpha" else None,
            metadata=metadata,
            block=plain.block if plain and not plain.scattered else dataset.block_shapes[0],
            _by_pixel=dataset.interleaving == Interleaving.pixel,
            _masked=MaskFlags.per_dataset in mask and MaskFlags.alpha not in mask,
            _plain=plain,
            _large=large_blocks(file, dataset) if driver == "GTiff" and not half else None,
            _idle=[],
            _kept=KeptTiles(),
        )


def _open(path: Path, driver: str, quiet: bool) -> Any:
    # Only with a second thread can GDAL decode straight into our buffer. All files share its threads.
    threads = max(worker_count(), 2)
    options = rasterio.Env(GTIFF_DIRECT_IO=True, GDAL_NUM_THREADS=threads, RAW_CHECK_FILE_SIZE=False)
    # Changing the warning filters is not safe on threads, and those only ever open georeferenced files.
    hush = warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
    with _reading(path), options, hush if quiet else nullcontext():
        return rasterio.open(path, driver=driver)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn GDAL's errors into ours."""
    try:
        yield
    except (RasterioError, CPLE_BaseError, UnicodeError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise InputError(
            f"{path}: cannot be read ({str(cause).strip().rstrip('.')}). "
            "It or its header may be damaged or truncated: copy or export it again."
        ) from None


def _stated_crs(dataset: Any) -> pyproj.CRS | None:
    crs = pyproj.CRS.from_user_input(dataset.crs) if dataset.crs else None
    # GDAL makes up a nameless local system for ENVI's "Arbitrary" and for incomplete GeoTIFF keys.
    if crs and crs.is_engineering and crs.name.lower() in ("arbitrary", "unnamed", "unknown", ""):
        return None
    return crs


def _check_local(path: Path, dataset: Any) -> None:
    if dataset.tags(ns="OVERVIEWS"):
        raise InputError(
            f"{path}: its metadata point to overviews elsewhere. Delete its .aux.xml, or export it again."
        )


def _check_header(path: Path, dataset: Any) -> None:
    if len(set(dataset.dtypes)) != 1 or "complex" in dataset.dtypes[0]:
        kinds = ", ".join(sorted(set(dataset.dtypes))) or "no"
        raise InputError(f"{path}: has {kinds} bands. Export it with one real data type for all bands.")
    numbers = [*dataset.scales, *dataset.offsets, *dataset.transform]
    if not (np.isfinite(numbers).all() and all(dataset.scales)):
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
