"""A raster file together with what its stored numbers mean."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from rasterio.transform import Affine

from uavlai.files import PathLike
from uavlai.methods.geometry.pixels import FillRule, has_data
from uavlai.readers.crs import crs_name, parse_crs
from uavlai.readers.rasters.file import RasterFile, open_file
from uavlai.settings import Settings

# -9999, -10000, -32767 and -3.4e38 are all in use as fill, often undeclared.
LOWEST, HIGHEST = -9998.0, 1e30


@dataclass(frozen=True, eq=False)
class Raster(RasterFile):
    """A file and how to read its numbers. The reader of each kind of data derives a copy with its own rules.

    Attributes
    ----------
    bands
        The positions (from 0) of the stored bands that carry data, in the order they are wanted.
    fill
        A pixel has no data where the band `alpha` or the file's own mask is 0, or by the `fill` rule.
    gaps
        Pairs of a stored band and a value that means no data in it, even if the other bands have readings.
    notes, findings
        What was assumed, as sentences for the user, and what was decided, as values for the run record.
    thermal
        For a cube, the rasters that give its temperature in °C: a band of the same file, or other files.
    """

    bands: np.ndarray
    fill: FillRule
    gaps: tuple[tuple[int, float], ...] = ()
    notes: tuple[str, ...] = ()
    findings: dict[str, Any] = field(default_factory=dict)
    thermal: tuple[Raster, ...] = ()

    def close(self) -> None:
        super().close()
        for other in self.thermal:
            other.close()

    def noting(self, *notes: str, **findings: Any) -> Raster:
        """A copy with further notes and findings."""
        return replace(self, notes=self.notes + notes, findings=self.findings | findings)

    def filled(self, **rule: Any) -> Raster:
        """A copy with these parts of the fill rule changed."""
        return replace(self, fill=self.fill._replace(**rule))

    def expecting(self, low: float, high: float) -> Raster:
        """A copy in which a pixel is fill if all its bands hold one value, and that is outside this range."""
        band = self.bands.min()
        return self.filled(usual=tuple(sorted((np.array([low, high]) - self.offset[band]) / self.gain[band])))

    def valid(self, values: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        """Which pixels of what `read` returned have data."""
        gaps = np.array(self.gaps, float).reshape(-1, 2)
        return has_data(values, self.bands, self.fill, gaps, self.alpha, mask)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """Stored values (bands last) as the quantity in float32, with only the wanted bands."""
        with np.errstate(over="ignore", invalid="ignore"):
            quantity = values.take(self.bands, axis=-1).astype(np.float32, copy=False)
            if (self.gain[self.bands] != 1).any() or self.offset[self.bands].any():
                quantity *= self.gain[self.bands].astype(np.float32)
                quantity += self.offset[self.bands].astype(np.float32)
        return quantity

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
        elif "Pseudo-Mercator" in self.crs.to_2d().name:
            across, down = np.hypot(np.diff(x), np.diff(y)) / np.cosh(y[0] / 6378137)
        else:
            across, down = np.hypot(np.diff(x), np.diff(y)) * self.crs.axis_info[0].unit_conversion_factor
        return float(across), float(down)

    @property
    def facts(self) -> dict[str, str]:
        """Short texts that describe the file to the user."""
        sizes = dict.fromkeys(f"{100 * size:.1f}" for size in self.pixel_size_m)
        found = {name: f"{own:g}" if isinstance(own, float) else own for name, own in self.findings.items()}
        return {
            "CRS": crs_name(self.crs),
            "resolution": f"{' x '.join(sizes)} cm",
            "size": f"{self.width:,} x {self.height:,} pixels",
            "bands": f"{len(self.bands)} of {self.dtype}",
            **{name.replace("_", " "): str(value) for name, value in found.items()},
        }


def apply(transform: Affine, x: Any, y: Any) -> tuple[Any, Any]:
    """An affine transform of coordinates or arrays of them."""
    return transform.a * x + transform.b * y + transform.c, transform.d * x + transform.e * y + transform.f


def shifted(transform: Affine, col: float, row: float, across: float = 1, down: float = 1) -> Affine:
    """The transform of a grid that starts at this column and row, with pixels so many times as large."""
    x, y = apply(transform, col, row)
    return Affine(transform.a * across, transform.b * down, x, transform.d * across, transform.e * down, y)


def just_inside(value: float, dtype: np.dtype) -> float:
    """The next number of this type towards zero."""
    return float(np.nextafter(np.float32(value), 0) if dtype.kind == "f" else value - np.sign(value))


def open_raster(path: PathLike, settings: Settings) -> Raster:
    """A file with the bands, scale and no-data value that it declares."""
    file = open_file(path)
    nodata = file.nodata
    # A negative no-data value spoils a pixel even if only one band has it; 0 or 255 may be a reading.
    lowest = just_inside(nodata, file.dtype) if nodata is not None and LOWEST <= nodata < 0 else LOWEST
    fill = FillRule((0.0, nodata or 0.0), (lowest, HIGHEST))
    raster = Raster(**vars(file), bands=np.arange(file.alpha or file.count), fill=fill)
    if raster.crs is None and settings.crs:
        crs = parse_crs(settings.crs)
        return replace(raster, crs=crs).noting(
            f"{file.path.name} states no CRS; {crs_name(crs)} was given for it."
        )
    return raster
