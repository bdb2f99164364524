"""A flight's rasters, which may be tiles or overlapping lines, read as pieces of plots."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, TypeVar

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio.env import get_gdal_config, set_gdal_config

from uavlai.columns import FLAGS, Column
from uavlai.readers.crs import datum_notes, no_overlap
from uavlai.readers.rasters.cells import Cell, Plan, plan_cells, read_cell
from uavlai.readers.rasters.head_start import halt
from uavlai.readers.rasters.lookup import has_data_at
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.placement import Placement
from uavlai.threads import thread_map, worker_count

Answer = TypeVar("Answer")

FULL_COVERAGE = 0.95
_CACHE_BYTES = 2**27
_READING_CACHE_BYTES = 2**24  # No block is read twice, and a small cache is faster.
# The most that all workers may hold, and what each needs beside its block.
_DECODING_BYTES = 640 * 2**20
_WORKER_BYTES = 2**25
# On pieces with fewer values, as in a map, threads were measured to lose more at the GIL than they gain.
_LEAST_THREADED_VALUES = 5000


class Mosaic:
    """The rasters of one sensor and the plots on them.

    Where files overlap, a plot takes its pixels from the file that has data for most of it, and fills the
    gaps from the next. Among equals, the file whose middle is nearest comes first, then the first by name.
    """

    def __init__(self, placements: Sequence[Placement], plots: gpd.GeoDataFrame | gpd.GeoSeries) -> None:
        distinct = {placed.raster.path.resolve(): placed for placed in placements}
        self.placements: list[Placement] = []
        systems = set()
        for placed in sorted(distinct.values(), key=lambda p: (p.raster.path.name, p.raster.path)):
            raster = placed.raster
            if not placed.touching.any():
                raster = raster.noting(f"No plot touches {raster.path.name}.")
            elif raster.crs and raster.crs.srs not in systems:
                systems.add(raster.crs.srs)
                raster = raster.noting(*datum_notes(raster.path, raster.crs, plots))
            self.placements.append(placed.on(raster))
        self.rasters = [placed.raster for placed in self.placements]
        self._touching = np.array([placed.touching for placed in self.placements])
        if not self._touching.any():
            first = self.rasters[0]
            bounds = shapely.total_bounds([r.footprint for r in self.rasters if r.crs == first.crs])
            others = f" and {len(self.rasters) - 1} more" if len(self.rasters) > 1 else ""
            raise no_overlap(f"{first.path}{others}", bounds, first.crs, plots)
        self._finest_m2 = min(math.prod(raster.pixel_size_m) for raster in self.rasters)
        self._counted = np.zeros(self._touching.shape, int)

    def map(
        self,
        function: Callable[[Piece], Answer],
        *,
        halo: int = 0,
        only: np.ndarray | None = None,
        workers: int | None = None,
        advance: Callable[[float], None] = lambda share: None,
    ) -> Iterator[tuple[int, Answer]]:
        """Call `function` on threads with every piece that has pixels to count. Yields plot and answer.

        Pieces come in storage order, so those of a plot are not consecutive. They reach `halo` pixels
        past what they count. `only` marks the plots to read.
        """

        def each(cell: Cell) -> list[tuple[int, Answer]]:
            return [(piece.plot, function(piece)) for piece, _ in cell.pieces()]

        if self._typical_values < _LEAST_THREADED_VALUES:
            workers = 1
        for answers in self.map_cells(each, halo=halo, only=only, workers=workers, advance=advance):
            yield from answers

    def map_cells(
        self,
        function: Callable[[Cell], Answer],
        *,
        halo: int = 0,
        only: np.ndarray | None = None,
        workers: int | None = None,
        advance: Callable[[float], None] = lambda share: None,
    ) -> Iterator[Answer]:
        """As `map`, with all the pieces that are read together at once. Yields the answers alone."""
        chosen = np.ones(self._touching.shape[1], bool) if only is None else np.asarray(only, bool)
        plans = [
            plan_cells(placed, np.flatnonzero(np.isfinite(rank) & chosen), halo)
            for placed, rank in zip(self.placements, self._rank, strict=True)
        ]
        total = sum(map(len, plans))
        self._counted[:, chosen] = 0
        for file, own in enumerate(plans):
            for plots, counts, answer in self._read(file, own, partial(self._work, file, function), workers):
                np.add.at(self._counted[file], plots, counts)
                if counts.any():
                    yield answer
                advance(1 / total)

    def _read(
        self, file: int, plans: list[Plan], work: Callable[[Cell], Answer], workers: int | None = None
    ) -> Iterator[Answer]:
        placed, raster = self.placements[file], self.rasters[file]
        weight = round(math.prod(raster.pixel_size_m) / self._finest_m2, 3)
        halt(raster.files)
        if not raster.mapped:
            each = raster.decoding_bytes + _WORKER_BYTES
            workers = min(worker_count(workers), max(1, _DECODING_BYTES // each))
        try:
            with small_cache(_READING_CACHE_BYTES):
                yield from thread_map(lambda plan: work(read_cell(placed, plan, weight)), plans, workers)
        finally:
            for other in self.rasters:
                other.close()

    def _work(self, file: int, function: Callable[[Cell], Any], cell: Cell) -> tuple[Any, Any, Any]:
        """The cell's plots, their pixel counts and the answer, without the ground that better files have."""
        rank, marks = self._rank, cell.marks
        if rank[file, cell.plots].any():
            marks.any[:] = False
            for part, (piece, at) in zip(np.flatnonzero(marks.counts), cell.pieces(), strict=True):
                for better in np.flatnonzero(rank[:, piece.plot] < rank[file, piece.plot]):
                    taken = has_data_at(self.rasters[better], *piece.centres(piece.inside), piece.raster.crs)
                    piece.inside[piece.inside.copy()] = ~taken
                marks.counts[part] = np.count_nonzero(piece.inside)
                marks.any[at] |= piece.inside
        return cell.plots, marks.counts, function(cell) if marks.counts.any() else None

    @property
    def _typical_values(self) -> float:
        """The median number of stored values in a plot's window."""
        sizes = [
            np.prod(own.boxes[:, 2:] - own.boxes[:, :2], axis=1)[own.touching] * own.raster.count
            for own in self.placements
        ]
        return float(np.median(np.concatenate(sizes)))

    @cached_property
    def _rank(self) -> np.ndarray:
        """By file and plot: 0 for the file to read first, then 1 and so on; infinite if not to be read."""
        shared = self._touching.sum(axis=0) > 1
        if not shared.any():
            return np.where(self._touching, 0, np.inf)
        share, distance = np.zeros((2, *self._touching.shape))
        for file, placed in enumerate(self.placements):
            plots = np.flatnonzero(shared & placed.touching)
            plans = plan_cells(placed, plots, 0)
            for owners, counts in self._read(file, plans, lambda cell: (cell.plots, cell.marks.counts)):
                np.add.at(share[file], owners, counts)
            share[file, plots] /= np.maximum(placed.pixel_counts[plots], 1)
            size = np.array([placed.raster.width, placed.raster.height])
            middles = shapely.get_coordinates(shapely.centroid(placed.polygons[plots]))
            distance[file, plots] = np.abs(middles / size - 0.5)[:, size.argmin()].round(3)
        rank = np.lexsort((distance, -share), axis=0).argsort(axis=0).astype(float)
        rank[(share == 0) | ((rank > 0) & (share.max(axis=0) >= 1))] = np.inf
        return np.where(shared, rank, np.where(self._touching, 0, np.inf))

    def best_for(self, plot: int) -> Placement | None:
        """The file that the plot takes its pixels from first, if any."""
        rank = self._rank[:, plot]
        return self.placements[rank.argmin()] if np.isfinite(rank).any() else None

    @property
    def coverage(self) -> np.ndarray:
        """The share of each plot that had data, once it has been read."""
        shares = self._counted / np.maximum([placed.pixel_counts for placed in self.placements], 1)
        return shares.sum(axis=0).round(9).clip(0, 1)

    def quality(self, prefix: str) -> pd.DataFrame:
        """The columns of `quality_columns` and the flags of `quality_flags`, once the plots are read."""
        coverage, pixels = self.coverage, self._counted.sum(axis=0)
        names = [raster.path.name for raster in self.rasters]
        if len(set(names)) < len(names):
            names = [str(raster.path) for raster in self.rasters]
        sources = np.array([None, *names])[(self._counted.argmax(axis=0) + 1) * (pixels > 0)].tolist()
        for plot in np.flatnonzero(np.count_nonzero(self._counted, axis=0) > 1):
            counts = self._counted[:, plot]
            most_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            sources[plot] = "; ".join(names[file] for file in most_first)
        flags = np.select([pixels == 0, coverage < FULL_COVERAGE], list(quality_flags(prefix)), "")
        columns = dict(zip(quality_columns(prefix), (coverage, pixels, sources), strict=True))
        return pd.DataFrame({**columns, FLAGS: flags.tolist()})

    @property
    def notes(self) -> list[str]:
        """What the user should know about how the files were read."""
        return [note for raster in self.rasters for note in raster.notes]

    @property
    def record(self) -> dict[str, Any]:
        """What was decided about each file, as JSON values."""
        return {"files": [{"path": str(raster.path), **raster.findings} for raster in self.rasters]}


def quality_columns(prefix: str, title: str | None = None) -> dict[str, Column]:
    """The quality columns that every raster sensor has. Their labels start with the sensor's `title`."""
    sensor = title or prefix.upper()
    coverage = Column(f"{sensor} data coverage", "fraction", "Share of the plot that has data.")
    pixels = Column(f"{sensor} pixels", "", "Pixels with data whose centre is in the plot.")
    source = Column(f"{sensor} source", "", "The files that gave the pixels, most first.")
    return {f"qc_{prefix}_coverage": coverage, f"qc_{prefix}_pixels": pixels, f"qc_{prefix}_source": source}


def quality_flags(prefix: str) -> dict[str, str]:
    """The flags that every raster sensor has."""
    return {
        f"{prefix}_no_data": "No pixel with data has its centre in the plot.",
        f"{prefix}_partial_coverage": f"Under {FULL_COVERAGE:.0%} of the plot has data.",
    }


@contextmanager
def small_cache(size: int = _CACHE_BYTES) -> Iterator[None]:
    """GDAL would otherwise keep a twentieth of the machine's memory in blocks that are not needed again."""
    before = get_gdal_config("GDAL_CACHEMAX")
    set_gdal_config("GDAL_CACHEMAX", size)
    try:
        yield
    finally:
        set_gdal_config("GDAL_CACHEMAX", before)
