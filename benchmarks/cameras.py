"""Maps and texture against the loops over plots that a user would write, on a simulated nursery.

All run in this process on one thread, and are timed in CPU seconds, so start-up is not counted. Texture is
measured on pixels that were read for the cover, so its own work is timed on those.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
from exactextract import exact_extract
from rasterio.mask import mask
from skimage.color import rgb2gray
from skimage.feature import graycomatrix, graycoprops
from skimage.transform import downscale_local_mean

import uavlai
from benchmarks.flights import TRIALS, derived_map, five_band_mosaic, flight_files
from benchmarks.timing import benchmark_parser, print_table
from uavlai import Measurement, Settings
from uavlai.methods.vegetation.patch import REACH
from uavlai.methods.vegetation.texture import LEVELS, MEASURES
from uavlai.readers.rasters.orthomosaic import open_orthomosaic
from uavlai.sensors.extras.colour import ColourExtras
from uavlai.sensors.maps import PERCENTILES

TRIAL = "200-plots"


def clips(path: Path, plots: gpd.GeoDataFrame) -> Iterator[np.ma.MaskedArray]:
    with rasterio.open(path) as file:
        for shape in plots.to_crs(file.crs).geometry:
            yield mask(file, [shape], crop=True, filled=False)[0]


def texture_loop(path: Path, plots: gpd.GeoDataFrame, cell: int) -> np.ndarray:
    rows = []
    with rasterio.open(path) as file:
        for shape in plots.to_crs(file.crs).geometry:
            clip, grid = mask(file, [shape], crop=True, filled=False, indexes=[1, 2, 3])
            left, top = np.ceil(np.array(~grid * (shape.bounds[0], shape.bounds[3])) - 0.5).astype(int)
            grey = rgb2gray(clip.data[:, top:, left:].transpose(1, 2, 0) / 256)
            inside = ~clip.mask[0, top:, left:]
            if cell > 1:
                grey, inside = downscale_local_mean(grey, cell), downscale_local_mean(inside, cell) == 1
            levels = np.where(inside, grey * LEVELS + 1e-9, LEVELS).astype("uint8")
            matrix = graycomatrix(levels, [1], np.arange(4) * np.pi / 4, LEVELS + 1, symmetric=True)
            rows.append([graycoprops(matrix[:LEVELS, :LEVELS], name).mean() for name in MEASURES])
    return np.array(rows)


def map_loop(path: Path, plots: gpd.GeoDataFrame) -> np.ndarray:
    values = (clip.compressed().astype(float) for clip in clips(path, plots))
    return np.array([[own.mean(), own.std(), *np.percentile(own, PERCENTILES)] for own in values])


def cpu_seconds(runs: int, *works: Callable[[], object]) -> list[float]:
    """The least of each. They take turns, so that a busy spell slows all alike; the first round warms up."""
    seconds = np.zeros((runs + 1, len(works)))
    for run, rank in np.ndindex(seconds.shape):
        start = time.process_time()
        works[rank]()
        seconds[run, rank] = time.process_time() - start
    return seconds[1:].min(axis=0).tolist()


def rows(work: Path, runs: int) -> Iterator[list[str]]:
    files = flight_files(work, TRIAL, "rgb")
    plots, rgb = gpd.read_file(files["plots"]), files["rgb"]
    ndvi = derived_map(five_band_mosaic(work, TRIAL), "ndvi", lambda v: (v[4] - v[2]) / (v[4] + v[2] + 1e-9))

    def ours(like: str = "plot_id", **inputs: object) -> Callable[[], np.ndarray]:
        return lambda: uavlai.extract(plots, workers=1, **inputs).table.filter(regex=like).to_numpy()

    def row(title: str, own: float, theirs: float, difference: float | None = None) -> list[str]:
        off = "" if difference is None else f"{difference:.0e}"
        return [title, f"{own:.3f}", f"{theirs:.3f}", f"{theirs / own:.1f}", off]

    mosaic = open_orthomosaic([rgb], plots, Settings())
    cells = list(mosaic.map_cells(lambda cell: cell, halo=REACH, workers=1))

    def textured(distance: float) -> Measurement:
        extras = ColourExtras(mosaic, Settings(texture=distance))
        for cell in cells:
            extras.see(cell)
        return extras.added_to(Measurement(plots[["plot_id"]]))

    for size in (1, 2, 5):
        distance, loop = size * TRIALS[TRIAL][1].rgb_pixel, partial(texture_loop, rgb, plots, size)
        own, theirs = cpu_seconds(runs, partial(textured, distance), loop)
        difference = np.abs(ours("^rgb_texture", rgb=rgb, texture=distance)() - loop()).max()
        yield row(f"What `--texture {distance:g}` adds, against scikit-image", own, theirs, difference)

    mapped = ours("^ndvi_", raster={"ndvi": ndvi})
    measures = ["mean", "stdev", *(f"quantile(q={rank / 100})" for rank in PERCENTILES)]
    with rasterio.open(ndvi) as file:
        shapes = plots.to_crs(file.crs)
    own, loop_seconds, exact = cpu_seconds(
        runs, mapped, lambda: map_loop(ndvi, plots), lambda: exact_extract(str(ndvi), shapes, measures)
    )
    yield row(
        "`--raster`, against rasterio", own, loop_seconds, np.abs(mapped() - map_loop(ndvi, plots)).max()
    )
    yield row("`--raster`, against exactextract", own, exact)


def main() -> None:
    given = benchmark_parser(__doc__).parse_args()
    print_table(
        ["200 plots", "uavlai, s", "Peer, s", "Times as fast", "Largest difference"],
        rows(given.work, given.runs),
    )


if __name__ == "__main__":
    main()
