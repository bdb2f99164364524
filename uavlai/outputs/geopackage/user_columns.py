"""Carry the columns that a user typed into a result's maps over to its next version."""

import logging
from collections.abc import Mapping
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio

from uavlai.columns import KEYS, free_names
from uavlai.errors import OutputError
from uavlai.readers.vectors.paths import name_for_gdal
from uavlai.results.result import DICTIONARY, FEATURES

log = logging.getLogger(__name__)

_ASIDE = "_set_aside"


def with_user_columns(
    layers: Mapping[str, pd.DataFrame], earlier: Path, written: set[str]
) -> tuple[dict[str, pd.DataFrame], set[str]]:
    """The layers with the user's columns from the earlier file, and our tables there that are now obsolete.

    `written` names the layers that we wrote then. Values whose plot or date is gone, for today or for
    good, wait in `<layer>_set_aside` until it is back.
    """
    present = dict(pyogrio.list_layers(name_for_gdal(earlier)))
    ours = set(pyogrio.read_dataframe(name_for_gdal(earlier), layer=DICTIONARY)["name"])
    maps = {name for name in written if present.get(name)}
    maps |= {name for name, layer in layers.items() if isinstance(layer, gpd.GeoDataFrame)}
    updated, obsolete = dict(layers), set(written)
    for name in sorted(maps):
        aside, keys = name + _ASIDE, KEYS if name == FEATURES else KEYS[:1]
        stored = [layer for layer in (*written & {name}, aside) if layer in present]
        if not (parts := [part for layer in stored if len(part := _typed_in(earlier, layer, keys, ours))]):
            continue
        typed = pd.concat(parts, ignore_index=True)
        added = typed.columns.drop(keys)
        typed = typed.drop_duplicates(keys).dropna(subset=added, how="all")
        if name in layers:
            renamed = typed.rename(columns=free_names(added, layers[name].columns))
            updated[name] = layers[name].merge(renamed, on=keys, how="left")
            typed = typed[~typed.set_index(keys).index.isin(layers[name].set_index(keys).index)]
        obsolete.add(aside)
        if len(typed):
            updated[aside] = typed
            log.warning("%s: your values for rows that are gone (%d) are in %s.", earlier, len(typed), aside)
    return updated, obsolete - set(updated)


def _typed_in(file: Path, layer: str, keys: list[str], ours: set[str]) -> pd.DataFrame:
    """The keys and the user's columns; empty if there are none."""
    fields = list(pyogrio.read_info(name_for_gdal(file), layer=layer)["fields"])
    if not (added := [name for name in fields if name not in ours]):
        return pd.DataFrame()
    if not set(keys) <= set(fields):
        raise OutputError(
            f"{file}: your columns in {layer} cannot be kept without {' and '.join(keys)}. Restore them."
        )
    table = pyogrio.read_arrow(name_for_gdal(file), layer=layer, columns=keys + added, read_geometry=False)[1]
    # Arrow's types keep a score with empty cells a whole number.
    typed = table.to_pandas(types_mapper=pd.ArrowDtype).astype({"plot_id": object})
    if "date" in keys:  # Programs that save the layer again make it a time, in UTC.
        typed["date"] = table["date"].to_numpy().astype("datetime64[ns]")
    return typed
