"""What a competent analyst would write for a surface model: the yardstick of benchmarks/surfaces.py.

It takes the options of `uavlai extract` and writes a GeoPackage of the same features. It reads both rasters
by window, expects them on one grid, leaves any offset between the flights in the heights, and checks nothing.
"""

import argparse

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from rasterio.features import geometry_mask, geometry_window
from scipy import ndimage

THRESHOLD_M, LEVELS = 0.05, (50, 75, 90, 95)


def features(
    surface: rasterio.DatasetReader, terrain: rasterio.DatasetReader, polygon: shapely.Polygon
) -> dict[str, float]:
    window = geometry_window(surface, [polygon])
    top, soil = (raster.read(1, window=window) for raster in (surface, terrain))
    inside = geometry_mask([polygon], top.shape, surface.window_transform(window), invert=True)
    inside &= (top != surface.nodata) & (soil != terrain.nodata)
    height = top - soil
    plant = inside & (height > THRESHOLD_M)
    canopy = np.where(plant, height, 0)
    heights = np.percentile(height[plant], LEVELS) if plant.any() else np.zeros(len(LEVELS))
    return {
        **{f"dsm_h{level}": value for level, value in zip(LEVELS, heights, strict=True)},
        "dsm_height_max": ndimage.median_filter(canopy, 3).max(),
        "dsm_volume": canopy[inside].mean(),
        "dsm_cover": plant[inside].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--plots", "--dsm", "--dtm", "--output"):
        parser.add_argument(option)
    given = parser.parse_args()
    plots = gpd.read_file(given.plots)
    with rasterio.open(given.dsm) as surface, rasterio.open(given.dtm) as terrain:
        table = pd.DataFrame(features(surface, terrain, polygon) for polygon in plots.geometry)
    pd.concat([plots, table], axis=1).to_file(given.output, layer="features")


if __name__ == "__main__":
    main()
