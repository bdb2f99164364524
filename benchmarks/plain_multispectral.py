"""What a competent analyst would write for a five-band mosaic: the yardstick of benchmarks/multispectral.py.

It takes the options of `uavlai extract`, with one file or one for each band in rising order, and writes a
GeoPackage of the same features. It opens each file once, reads it by window, and checks nothing.
"""

import argparse
from contextlib import ExitStack

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from rasterio.features import geometry_mask, geometry_window

BANDS_NM = (475, 560, 668, 717, 842)


def features(rasters: list[rasterio.DatasetReader], polygon: shapely.Polygon) -> dict[str, float]:
    first = rasters[0]
    window = geometry_window(first, [polygon])
    clip = np.concatenate([raster.read(window=window) for raster in rasters])
    inside = geometry_mask([polygon], clip.shape[1:], first.window_transform(window), invert=True)
    values = clip[:, inside & (clip[-1] != first.nodata)] * np.float32(first.scales[0])
    plant = (values[4] >= 0.15) & (values[4] - values[2] > 0.3 * (values[4] + values[2]))
    leaves = values[:, plant]
    mean, std, whole = leaves.mean(axis=1), leaves.std(axis=1), values.mean(axis=1)
    _, green, red, edge, nir = mean
    return {
        "hsi_cover": plant.mean(),
        "hsi_ndvi": (nir - red) / (nir + red),
        "hsi_ndvi_plot": (whole[4] - whole[2]) / (whole[4] + whole[2]),
        "hsi_evi2": 2.5 * (nir - red) / (nir + 2.4 * red + 1),
        "hsi_osavi": (nir - red) / (nir + red + 0.16),
        "hsi_ndre": (nir - edge) / (nir + edge),
        "hsi_gndvi": (nir - green) / (nir + green),
        "hsi_ci_rededge": nir / edge - 1,
        "hsi_ci_green": nir / green - 1,
        **{f"{nm}": value for nm, value in zip(BANDS_NM, mean, strict=True)},
        **{f"std_{nm}": value for nm, value in zip(BANDS_NM, std, strict=True)},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cube", action="append")
    for option in ("--plots", "--output"):
        parser.add_argument(option)
    given = parser.parse_args()
    plots = gpd.read_file(given.plots)
    with rasterio.Env(), ExitStack() as stack:
        rasters = [stack.enter_context(rasterio.open(path)) for path in given.cube]
        table = pd.DataFrame(features(rasters, polygon) for polygon in plots.geometry)
    plots.join(table).to_file(given.output, layer="features")


if __name__ == "__main__":
    main()
