"""Carry the columns that a user typed into a season's layers over to its next version."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyogrio

from uavlai.columns import FLAGS, KEYS, free_names
from uavlai.errors import OutputError
from uavlai.readers.result import read_run
from uavlai.readers.vectors.paths import name_for_gdal
from uavlai.results.result import DICTIONARY, FEATURES, Result

log = logging.getLogger(__name__)

_ASIDE = "_set_aside"
# The layers in which users may add columns, with the columns that identify a row.
_KEYS = {FEATURES: KEYS, "traits": ["plot_id"], "flights": ["date", "sensor"]}
# What version 0.1 wrote.
_FIRST_TRAITS = r"_(peak|auc|max_rate|date)$|intercepted_radiation$|rue$"
_FIRST_FLIGHTS = ["date", "sensor", "files", "status", "message"]
_FIRST_FLIGHTS += [f"shift_{name}" for name in ("east_m", "north_m", "applied", "note")]


def written_columns(result: Result) -> dict[str, list[str]]:
    """By layer, the names that a season records as its own. All others there are the user's."""
    layers = {FEATURES: result.table, **result.layers}
    ours = {name: layers[name].columns.drop("geometry", errors="ignore") for name in _KEYS if name in layers}
    return {name: list(free_names(own, ["fid", "geom"]).values()) for name, own in ours.items()}


def own_columns(file: Path) -> dict[str, list[str]]:
    """The `written_columns` of a stored season."""
    run = read_run(file) or {}
    if "fields" in run.get("season", {}):
        return run["season"]["fields"]
    # Version 0.1 has only the dictionary, which lists the features up to the flags, and then the traits.
    names = list(pyogrio.read_dataframe(name_for_gdal(file), layer=DICTIONARY)["name"])
    features = names[: names.index(FLAGS) + 1]
    traits = [name for name in names[len(features) :] if re.search(_FIRST_TRAITS, name)]
    return {FEATURES: features, "traits": ["plot_id", *run["attributes"], *traits], "flights": _FIRST_FLIGHTS}


def with_user_columns(
    layers: Mapping[str, pd.DataFrame], earlier: Path, written: set[str]
) -> tuple[dict[str, pd.DataFrame], set[str]]:
    """The layers with the user's columns from the earlier file, and our tables there that are now obsolete.

    `written` names the layers that we wrote then. Values whose plot or date is gone, for today or for
    good, wait in `<layer>_set_aside` until it is back.
    """
    present, ours = dict(pyogrio.list_layers(name_for_gdal(earlier))), own_columns(earlier)
    updated, obsolete = dict(layers), set(written)
    for name, keys in _KEYS.items():
        aside = name + _ASIDE
        stored = ({name: ours.get(name, [])} if name in written else {}) | {aside: keys}
        found = [_typed_in(earlier, layer, keys, own) for layer, own in stored.items() if layer in present]
        if not (parts := [part for part in found if len(part)]):
            continue
        typed = pd.concat(parts, ignore_index=True).drop_duplicates(keys)
        taken = [*KEYS, "geometry", *(layers[name].columns if name in layers else ())]
        typed = typed.rename(columns=free_names(typed.columns.drop(keys), taken))
        typed = typed.dropna(subset=typed.columns.drop(keys), how="all")
        if name in layers:
            updated[name] = layers[name].merge(typed, on=keys, how="left")
            typed = typed[~typed.set_index(keys).index.isin(layers[name].set_index(keys).index)]
        obsolete.add(aside)
        if len(typed):
            updated[aside] = typed
            log.warning("%s: your values for rows that are gone (%d) are in %s.", earlier, len(typed), aside)
    return updated, obsolete - set(updated)


def _typed_in(file: Path, layer: str, keys: list[str], ours: list[str]) -> pd.DataFrame:
    """The keys and the user's columns; empty if there are none."""
    fields = list(pyogrio.read_info(name_for_gdal(file), layer=layer)["fields"])
    if not (added := [name for name in fields if name not in ours]):
        return pd.DataFrame()
    if not set(keys) <= set(fields):
        raise OutputError(
            f"{file}: your columns in {layer} cannot be kept without {' and '.join(keys)}. Restore them."
        )
    table = pyogrio.read_arrow(name_for_gdal(file), layer=layer, columns=keys + added, read_geometry=False)[1]
    # With Arrow's types, a column of whole numbers does not turn into floats when cells are empty.
    typed = table.to_pandas(
        types_mapper=lambda kind: None if pa.types.is_temporal(kind) else pd.ArrowDtype(kind)
    )
    typed = typed.astype(dict.fromkeys(keys, object))
    if "date" in keys:  # Programs that save the layer again make it a time, in UTC.
        typed["date"] = table["date"].to_numpy().astype("datetime64[ns]")
    return typed
