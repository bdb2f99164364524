"""Band means and deviations from one simulated cube in each storage layout, and mosaics in each compression.

Ours is the whole `uavlai extract` process. exactextract takes minutes on some layouts, so it gets a few
plots, and its time for them is scaled to all. "Decoding" is a process that only has GDAL decode the blocks
under the plots, on all cores. Each layout is written, timed and removed.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
from rasterio.features import rasterize
from rasterio.windows import Window

from benchmarks.timing import ROOT, UAVLAI, benchmark_parser, print_table, time_process

TILED = {"tiled": True, "blockxsize": 256, "blockysize": 256}
LARGE_TILES = {**TILED, "blockxsize": 512, "blockysize": 512}
DEFLATE = {"compress": "deflate", "zlevel": 1, "num_threads": "all_cpus"}
LAYOUTS = {
    "striped": {},
    "tiled": TILED,
    "band-interleaved": {"interleave": "band"},
    "striped, LZW": {"compress": "lzw", "num_threads": "all_cpus"},
    "tiled, deflate": {**TILED, **DEFLATE},
    "512-pixel tiles, deflate": {**LARGE_TILES, **DEFLATE},
    "512-pixel tiles, LZW": {**LARGE_TILES, "compress": "lzw"},
    "band-interleaved, tiled, deflate": {"interleave": "band", **TILED, **DEFLATE},
    **{f"ENVI {order}": {"driver": "ENVI", "interleave": order} for order in ("BSQ", "BIL", "BIP")},
}
CUBES = {
    "paper-uint16": list(LAYOUTS),
    "paper": ["striped", "512-pixel tiles, deflate", "ENVI BSQ"],
    "2000-plots": ["striped", "512-pixel tiles, deflate", "ENVI BSQ"],
}
PEER_SECONDS = 3
THIS = [sys.executable, "-m", "benchmarks.layouts"]


def restore(cube: Path, path: Path, layout: str) -> Path:
    """The same values and wavelengths in another layout."""
    if not LAYOUTS[layout]:
        return cube
    with rasterio.open(cube) as source, rasterio.Env(GTIFF_DIRECT_IO=True, GDAL_CACHEMAX=2**28):
        grid = {key: source.profile[key] for key in ("width", "height", "count", "dtype", "crs", "transform")}
        with rasterio.open(path, "w", **{"driver": "GTiff", **grid, **LAYOUTS[layout]}) as copy:
            copy.scales = source.scales
            listed = ",".join(source.tags(band)["wavelength"] for band in source.indexes)
            copy.update_tags(ns="ENVI", wavelength=f"{{{listed}}}")
            rows = LAYOUTS[layout].get("blockysize", 256)
            strips = [Window(0, top, source.width, rows) for top in range(0, source.height, rows)]
            for strip in strips if copy.driver == "GTiff" else ():
                copy.write(source.read(window=strip), window=strip.crop(source.height, source.width))
        if layout.startswith("ENVI"):
            # GDAL takes minutes to write what NumPy does in seconds.
            axes = {"BSQ": (0, 1, 2), "BIL": (1, 0, 2), "BIP": (1, 2, 0)}[layout[-3:]]
            shape = np.array([source.count, source.height, source.width])[list(axes)]
            values = np.memmap(path, source.dtypes[0], "w+", shape=tuple(shape)).transpose(np.argsort(axes))
            for strip in strips:
                values[:, strip.row_off : strip.row_off + rows] = source.read(window=strip)
    return path


def run_exactextract(raster: str, plots: str) -> None:
    """Print the seconds that the plots not done would add."""
    from exactextract import exact_extract

    outlines = gpd.read_file(plots)
    start, done = time.perf_counter(), 0
    with rasterio.open(raster) as file:
        outlines = outlines.to_crs(file.crs)
        while done < len(outlines) and time.perf_counter() - start < PEER_SECONDS:
            batch = outlines.iloc[done : 2 * done + 2]
            exact_extract(file, batch, ["mean", "stdev"])
            done += len(batch)
    print((time.perf_counter() - start) * (len(outlines) / done - 1))


def run_decoding(raster: str, plots: str) -> None:
    """Read each block under a plot once, a run of neighbouring blocks at a time."""
    with rasterio.open(raster, num_threads="all_cpus") as file, rasterio.Env(GDAL_CACHEMAX=2**26):
        rows, cols = file.block_shapes[0]
        rows *= max(1, 16 // rows)
        shape = (-(-file.height // rows), -(-file.width // cols))
        blocks = file.transform * file.transform.scale(cols, rows)
        needed = rasterize(
            gpd.read_file(plots).to_crs(file.crs).geometry, shape, transform=blocks, all_touched=True
        )
        for row, flags in enumerate(needed):
            for first, last in np.flatnonzero(np.diff(flags, prepend=0, append=0)).reshape(-1, 2):
                window = Window(first * cols, row * rows, (last - first) * cols, rows).crop(
                    file.height, file.width
                )
                buffer = np.empty((window.height, window.width, file.count), file.dtypes[0])
                by_pixel = file.profile["interleave"] == "pixel"
                file.read(window=window, out=buffer.transpose(2, 0, 1) if by_pixel else None)


def compare(sensor: str, raster: Path, plots: Path, folder: Path, runs: int) -> list[str]:
    output = ["-o", folder / "features.gpkg", "--overwrite"]
    ours = time_process([*UAVLAI, "extract", "--plots", plots, f"--{sensor}", raster, *output], runs=runs)
    cells = [f"{ours.seconds:.2f}", f"{ours.peak_mb:.0f}", "", "", "", ""]
    with rasterio.open(raster) as file:
        compressed, large_tiles = file.compression, file.block_shapes[0] == (512, 512)
    # exactextract decodes a large tile again for each band of each plot, which would take hours.
    if sensor == "cube" and not large_tiles:
        peer = time_process([*THIS, "--peer", "exactextract", raster, plots], runs=1, warm_up=False, cwd=ROOT)
        seconds = peer.seconds + float(peer.stdout)
        cells[2:4] = f"{seconds:.0f}", f"{seconds / ours.seconds:.0f}x"
    if compressed:
        floor = time_process([*THIS, "--peer", "decoding", raster, plots], runs=runs, warm_up=False, cwd=ROOT)
        cells[4:] = f"{floor.seconds:.2f}", f"{ours.seconds / floor.seconds:.2f}x"
    return cells


def rows(work: Path, runs: int, only: str) -> Iterator[list[str]]:
    # The peers run from this file, and must not pay for importing the simulator.
    from benchmarks.flights import flight_files, recompressed_mosaic

    for trial, layouts in CUBES.items():
        for layout in (layout for layout in layouts if only in f"{trial} {layout}"):
            files = flight_files(work, trial, "cube")
            with tempfile.TemporaryDirectory(dir=work) as folder:
                cube = restore(files["cube"], Path(folder, "cube.dat"), layout)
                yield [trial, layout, *compare("cube", cube, files["plots"], Path(folder), runs)]
    for compress in (name for name in ("deflate", "lzw", "jpeg") if only in f"mosaic {name}"):
        files = flight_files(work, "paper", "rgb")
        mosaic = files["rgb"] if compress == "deflate" else recompressed_mosaic(files["rgb"], compress)
        with tempfile.TemporaryDirectory(dir=work) as folder:
            yield [
                "paper",
                f"RGB mosaic, {compress}",
                *compare("rgb", mosaic, files["plots"], Path(folder), runs),
            ]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--only", default="", help="text that the trial and layout must contain")
    parser.add_argument("--peer", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        peer, *files = options.peer
        {"exactextract": run_exactextract, "decoding": run_decoding}[peer](*files)
        return
    header = [
        "Trial",
        "Layout",
        "Ours, s",
        "Peak, MB",
        "exactextract, s",
        "Speed-up",
        "Decoding, s",
        "Ours / decoding",
    ]
    print_table(header, rows(options.work, options.runs, options.only))


if __name__ == "__main__":
    main()
