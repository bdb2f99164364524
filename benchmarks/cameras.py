"""Band files, maps and texture against the loops over plots that a user would write, on a simulated nursery.

All run in this process on one thread, and are timed in CPU seconds, so start-up is not counted.
"""

import time
from collections.abc import Callable, Iterator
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
from benchmarks.flights import TRIALS, flight_files
from benchmarks.timing import benchmark_parser, print_table
from uavlai.files import staged
from uavlai.methods.vegetation.texture import LEVELS, MEASURES
from uavlai.sensors.maps import PERCENTILES

TRIAL = "200-plots"
BANDS_NM = {"blue": 475, "green": 560, "red": 668, "red edge": 717, "nir": 842}


def band_files(cube: Path) -> dict[str, Path]:
    """Five bands of a cube and their NDVI, each in a compressed file as Pix4D writes them."""
    paths = {name: cube.with_name(f"reflectance_{name}.tif") for name in (*BANDS_NM, "ndvi")}
    if not all(path.exists() for path in paths.values()):
        with rasterio.open(cube) as file:
            nm, profile = np.linspace(400, 1000, file.count), file.profile
            values = file.read([int(abs(nm - own).argmin()) + 1 for own in BANDS_NM.values()]) / 10_000
        red, nir = values[2], values[4]
        values = np.vstack([values, [(nir - red) / (nir + red + 1e-9)]])
        profile |= {"count": 1, "dtype": "float32", "nodata": -10000, "compress": "lzw", "tiled": True}
        profile |= {"blockxsize": 256, "blockysize": 256}
        for path, band in zip(paths.values(), values, strict=True):
            with staged(path) as draft, rasterio.open(draft, "w", **profile) as file:
                file.write(np.where(nir > 0, band, -10000).astype("float32"), 1)
    return paths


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


def bands_loop(paths: list[Path], plots: gpd.GeoDataFrame) -> np.ndarray:
    rows = []
    for bands in zip(*(clips(path, plots) for path in paths), strict=True):
        pixels = np.array([band.compressed() for band in bands])
        red, nir = pixels[2], pixels[4]
        leaves = pixels[:, (nir >= 0.15) & (nir - red >= 0.3 * (nir + red))]
        rows.append([*leaves.mean(axis=1), *leaves.std(axis=1)])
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
    files = flight_files(work, TRIAL, "rgb", "cube")
    plots, rgb, maps = gpd.read_file(files["plots"]), files["rgb"], band_files(files["cube"])
    ndvi, bands = maps.pop("ndvi"), list(maps.values())

    def ours(like: str = "plot_id", **inputs: object) -> Callable[[], np.ndarray]:
        return lambda: uavlai.extract(plots, workers=1, **inputs).table.filter(regex=like).to_numpy()

    def row(title: str, own: float, theirs: float, difference: float | None = None) -> list[str]:
        off = "" if difference is None else f"{difference:.0e}"
        return [title, f"{own:.3f}", f"{theirs:.3f}", f"{theirs / own:.1f}", off]

    for cell in (1, 2, 5):
        distance = cell * TRIALS[TRIAL][1].rgb_pixel
        textured, loop = (
            ours("^rgb_texture", rgb=rgb, texture=distance),
            lambda c=cell: texture_loop(rgb, plots, c),
        )
        plain, both, theirs = cpu_seconds(5 * runs, ours(rgb=rgb), textured, loop)
        title = f"What `--texture {distance:g}` adds, against scikit-image"
        yield row(title, both - plain, theirs, np.abs(textured() - loop()).max())
    yield row(
        "Five band files, against rasterio",
        *cpu_seconds(runs, ours(cube=bands), lambda: bands_loop(bands, plots)),
    )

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
