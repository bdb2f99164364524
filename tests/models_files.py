"""Simulated feature tables in which the trait's causes are known."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavlai import Features
from uavlai.columns import band_name

NM = np.arange(450.0, 901, 10)
DATES = pd.date_range("2024-06-10", periods=4, freq="14D").astype("datetime64[ns]")
VALUES = ["lai_pred", "lai_low", "lai_high"]


def spectra_of(lai, soil, nm=NM):
    """Leaves over soil, mixed by Beer's law."""
    leaf = 0.04 + 0.05 * np.exp(-(((nm - 550) / 40) ** 2)) + 0.45 / (1 + np.exp((720 - nm) / 18))
    gap = np.exp(-0.5 * np.asarray(lai))[:, None]
    return leaf * (1 - gap) + np.asarray(soil)[:, None] * (0.1 + nm / 5000) * gap


def trial_table(plots=15, seed=0, nm=NM):
    """Plots on four dates. LiDAR and the spectra follow `lai`; `rgb_r` is noise; so does `biomass`."""
    random = np.random.default_rng(seed)
    rows = plots * len(DATES)
    lai = np.outer([0.4, 0.7, 1.0, 0.8], random.uniform(1, 5, plots)).ravel() * random.uniform(
        0.85, 1.15, rows
    )
    table = pd.DataFrame(
        {
            "plot_id": np.tile([f"{plot:03}" for plot in range(plots)], len(DATES)),
            "date": DATES.repeat(plots),
            "block": np.tile(np.arange(plots) % 3, len(DATES)),
            "lai": (lai + random.normal(0, 0.15, rows)).clip(0),
            "biomass": 100 * lai,
            "rgb_r": random.normal(90, 10, rows),
            "lidar_h95": 0.2 * lai + random.normal(0, 0.05, rows),
            "lidar_cover": 1 - np.exp(-0.6 * lai) + random.normal(0, 0.03, rows),
            "qc_lidar_density": random.normal(500, 20, rows),
            "soil": random.uniform(0.7, 1.3, rows),
        }
    )
    spectra = spectra_of(lai, table["soil"], nm) + random.normal(0, 0.001, (rows, len(nm)))
    return table.join(pd.DataFrame(spectra, columns=[band_name(band) for band in nm]))


def trial_features(table=None, **settings):
    """The table as a result with polygons and a layer of band means, and its ground truth."""
    table = trial_table() if table is None else table
    bands = [name for name in table if name[0].isdigit()]
    boxes = [shapely.box(3 * int(plot), 0, 3 * int(plot) + 2, 5) for plot in table["plot_id"]]
    own = table.drop(columns=[*bands, "lai", "biomass"]).assign(qc_flags="")
    run = {
        "settings": settings,
        "sensors": {"rgb": {}, "lidar": {}, "hsi": {}},
        "attributes": ["block", "soil"],
    }
    features = Features(
        gpd.GeoDataFrame(own, geometry=boxes, crs=32616),
        {"band_mean": table[["plot_id", "date", *bands]]},
        {},
        run,
    )
    return features, table[["plot_id", "date", "lai", "biomass"]]


def lit_differently(seed, plots=20):
    """Each flight's light adds its own error to the only feature, which no regression on it can undo."""
    table = trial_table(plots, seed)[["plot_id", "date", "lai", "biomass"]]
    light = table["date"].map(dict(zip(DATES, [0.6, -0.6, 0.5, -0.5], strict=True)))
    return table.assign(
        rgb_g=table.pop("biomass") / 100 + light, plot_id=f"{seed}-" + table["plot_id"], site="Hill"
    )
