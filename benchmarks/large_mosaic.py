"""Time `uavlai extract` on a simulated RGB mosaic of 2 gigapixels, beside merely decoding it.

The file is small and made in seconds, since its tiles point again and again at the compressed bytes of one
small trial. Every tile must still be decoded. Plots of 3.6 x 6 m cover two thirds of it.
"""

import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
import tifffile
from rasterio.windows import Window

from benchmarks.timing import ROOT, UAVLAI, benchmark_parser, print_table, time_process
from uavlai.simulation import Field, Flight, write_rgb

TILE, REPEATED = 256, 6  # Pixels across a tile, and tiles across the part that is repeated.


def write_mosaic(path: Path, tiles: int) -> gpd.GeoDataFrame:
    """Write a mosaic with so many tiles to a side, and return plots on it."""
    field, corner = (
        Field(plots=8, columns=4, plot_length=7, angle=0, margin=0.5),
        Window(0, 0, *[TILE * REPEATED] * 2),
    )
    write_rgb(field, Flight(), path)
    with rasterio.open(path) as small:
        image, profile = small.read(window=corner), small.profile
    profile |= {"width": tiles * TILE, "height": tiles * TILE, "sparse_ok": True, "bigtiff": "yes"}
    with rasterio.open(path, "w", **profile, photometric="RGB", alpha="YES", predictor=2) as large:
        large.write(image, window=corner)
        west, south, east, north = large.bounds
    with tifffile.TiffFile(path, mode="r+b") as file:
        repeated = np.ix_(*[np.arange(tiles) % REPEATED] * 2)
        for tag in (file.pages[0].tags[name] for name in ("TileOffsets", "TileByteCounts")):
            tag.overwrite(np.reshape(tag.value, (tiles, tiles))[repeated].ravel().tolist())
    x, y = np.meshgrid(np.arange(west + 0.5, east - 3.6, 4.5), np.arange(south + 0.5, north - 6, 7.2))
    outlines = shapely.box(x, y, x + 3.6, y + 6).ravel()
    return gpd.GeoDataFrame({"plot_id": np.arange(len(outlines))}, geometry=outlines, crs=profile["crs"])


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--gigapixels", type=float, default=2)
    given = parser.parse_args()
    mosaic, plots, output = (given.work / f"large-mosaic.{ending}" for ending in ("tif", "geojson", "gpkg"))
    outlines = write_mosaic(mosaic, round((1e9 * given.gigapixels) ** 0.5 / TILE))
    outlines.to_file(plots)
    commands = {
        "uavlai": [
            *UAVLAI,
            "extract",
            f"--plots={plots}",
            f"--rgb={mosaic}",
            f"--output={output}",
            "--overwrite",
        ],
        "Decoding alone": [sys.executable, ROOT / "benchmarks" / "read_only.py", plots, mosaic],
    }
    timings = {name: time_process(command, runs=given.runs) for name, command in commands.items()}
    print(f"{given.gigapixels:g} gigapixels, {len(outlines):,} plots. Target: under 1,000 MB and 2x.\n")
    floor = timings["Decoding alone"].seconds
    print_table(
        ["Work", "Seconds", "CPU seconds", "MB", "Ratio"],
        (
            [name, f"{t.seconds:.2f}", f"{t.cpu_seconds:.2f}", f"{t.peak_mb:.0f}", f"{t.seconds / floor:.2f}"]
            for name, t in timings.items()
        ),
    )


if __name__ == "__main__":
    main()
