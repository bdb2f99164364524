"""A flight that comes as one file per band, read as if it were one file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from rasterio.windows import Window

from uavlai.errors import InputError
from uavlai.readers.rasters.band_names import Label, file_labels
from uavlai.readers.rasters.bands import band_labels
from uavlai.readers.rasters.placement import pixels_at
from uavlai.readers.rasters.preview import find_alpha, sample_pixels
from uavlai.readers.rasters.raster import Raster, apply, shifted
from uavlai.readers.tables.names import listed

# Grids whose corners agree to this share of a pixel are one grid: writers round their coordinates.
_SAME_GRID_PIXELS = 0.05


class Member(NamedTuple):
    """A one-band file, with the column and row of its own at which the stack starts."""

    raster: Raster
    col: int
    row: int


@dataclass(frozen=True, eq=False)
class Stack(Raster):
    """One-band files as the bands of one raster, over the ground that they share."""

    members: tuple[Member, ...] = ()

    def read(
        self, window: Window, shape: tuple[int, int] | None = None, into: np.ndarray | None = None
    ) -> tuple[np.ndarray, Any]:
        """As for one file. The mask is 0 wherever one of the files has no data."""
        values = self.room(*(shape or (window.height, window.width))) if into is None else into
        mask = np.ones(values.shape[:2], bool)
        for band, (raster, col, row) in enumerate(self.members):
            own = Window(window.col_off + col, window.row_off + row, window.width, window.height)
            if raster.alpha is None:
                stored, stored_mask = raster.read(own, shape, values[..., band : band + 1])
            else:
                stored, stored_mask = raster.read(own, shape)
                values[..., band] = stored[..., 0]
                mask &= stored[..., raster.alpha] > 0
            if raster.nodata is not None:
                mask &= stored[..., 0] != raster.nodata
            if stored_mask is not None:
                mask &= stored_mask > 0
        return values, mask

    def close(self) -> None:
        super().close()
        for member in self.members:
            member.raster.close()

    def keep_tiles(self, room: int) -> None:
        for member in self.members:
            member.raster.keep_tiles(room // len(self.members))

    @property
    def mapped(self) -> bool:
        return all(member.raster.mapped for member in self.members)


class Delivery(NamedTuple):
    """A flight's files sorted out: each cube with its bands' labels, thermal files, and what was left out."""

    cubes: list[tuple[Raster, list[Label]]]
    thermal: list[Raster]
    notes: list[str]


def sort_files(rasters: Sequence[Raster], one_wavelength: bool) -> Delivery:
    """Stack the one-band files that are bands of one grid. With `one_wavelength` given, all are tiles."""
    rasters = [find_alpha(own, sample_pixels(own, None))[0] if own.count == 2 else own for own in rasters]
    delivery, single, left_out = Delivery([], [], []), [], []
    has_band_files = any(len(raster.bands) == 1 for raster in rasters)
    for raster in rasters:
        labels = band_labels(raster)
        # A mosaic may have more tiles than the system allows open files.
        raster.close()
        # DJI Terra puts its colour picture, result.tif, beside the bands.
        if has_band_files and len(raster.bands) == 3 and raster.dtype == np.uint8:
            left_out.append(raster.path.name)
        elif len(raster.bands) > 1:
            delivery.cubes.append((raster, labels))
        else:
            single.append((raster, labels[0]))
    by_name = file_labels([raster.path for raster, _ in single]) if single else []
    bands = []
    for (raster, described), named in zip(single, by_name, strict=True):
        label = described if described.known or one_wavelength else named
        if label.kind == "thermal":
            delivery.thermal.append(raster)
        elif label.reflects:
            bands.append((raster, label))
        else:
            left_out.append(raster.path.name)
    groups = [[band] for band in bands] if one_wavelength else _by_grid(bands)
    for group in groups:
        delivery.cubes.append((_stack([own for own, _ in group]), [label for _, label in group]))
    if not delivery.cubes:
        raise InputError(
            f"{rasters[0].path}: is a map of an index, of temperature or of brightness, and not reflectance "
            f"by band. Give such a map as --raster NAME={rasters[0].path.name}."
        )
    if left_out:
        delivery.notes.append(f"Not bands of reflectance, and left out: {listed(left_out)}.")
    return delivery


def _by_grid(bands: list[tuple[Raster, Label]]) -> list[list[tuple[Raster, Label]]]:
    """The files of each tile. Files that are all different bands are one tile, whatever their extents."""
    labels = [label for _, label in bands]
    if any(label.known for label in labels):
        if unknown := [raster.path for raster, label in bands if not label.known]:
            raise InputError(
                f"{unknown[0]}: its name does not say which band it is, as those of the other files do. "
                "Leave it out, or end its name with the band, such as _red or _nir."
            )
        if len(set(labels)) == len(labels):
            return [bands]
    groups: list[list[tuple[Raster, Label]]] = []
    for raster, label in bands:
        for group in groups:
            first = group[0][0]
            same_size = (first.width, first.height) == (raster.width, raster.height)
            if same_size and _corner(raster, first) == (0, 0):
                if twins := [own.path.name for own, other in group if label.known and other == label]:
                    raise InputError(
                        f"{raster.path}: is the same band as {twins[0]}, on the same grid. Give one."
                    )
                group.append((raster, label))
                break
        else:
            groups.append([(raster, label)])
    return groups


def _corner(raster: Raster, other: Raster) -> tuple[int, int] | None:
    """The other's column and row at which this raster starts, or None unless their pixels coincide."""
    corners = np.array([[0, raster.width, 0], [0, 0, raster.height]])
    if raster.crs != other.crs or other.transform.is_degenerate:
        return None
    steps = np.array(pixels_at(other, *apply(raster.transform, *corners))) - corners
    whole = steps[:, :1].round()
    return (int(whole[0, 0]), int(whole[1, 0])) if np.abs(steps - whole).max() <= _SAME_GRID_PIXELS else None


def _stack(rasters: list[Raster]) -> Raster:
    if len(rasters) == 1:
        return rasters[0]
    # The first by name stands for all, so that the order in which they were given changes nothing.
    first = min(rasters, key=lambda raster: (raster.path.name, raster.path))
    corners = []
    for raster in rasters:
        if raster.dtype != first.dtype:
            raise InputError(
                f"{raster.path}: holds {raster.dtype} and {first.path.name} holds {first.dtype}, so they are "
                "not on one scale. Export all the bands alike."
            )
        if (corner := _corner(raster, first)) is None:
            raise InputError(
                f"{raster.path}: is on another grid than {first.path.name}. Export all the bands with one "
                "CRS, pixel size and extent, or align them first (in QGIS: Align rasters)."
            )
        corners.append(corner)
    start = np.max(corners, axis=0)
    end = np.min(np.add(corners, [(raster.width, raster.height) for raster in rasters]), axis=0)
    if (end <= start).any():
        raise InputError(
            f"{listed(r.path.name for r in rasters)}: are bands that share no ground. Check them."
        )
    # Reads follow the blocks of a file that must be decoded, if there is one.
    block = min(rasters, key=lambda raster: raster.mapped).block
    members = [Member(own, *(start - corner).tolist()) for own, corner in zip(rasters, corners, strict=True)]
    return replace(
        Stack(**vars(first), members=tuple(members)),
        files=[file for raster in rasters for file in raster.files],
        transform=shifted(first.transform, *start.tolist()),
        width=int(end[0] - start[0]),
        height=int(end[1] - start[1]),
        count=len(rasters),
        bands=np.arange(len(rasters)),
        gain=np.array([raster.gain[0] for raster in rasters]),
        offset=np.array([raster.offset[0] for raster in rasters]),
        units=[raster.units[0] for raster in rasters],
        alpha=None,
        block=block,
        _by_pixel=False,
    ).noting(band_files=", ".join(sorted(raster.path.name for raster in rasters)))
