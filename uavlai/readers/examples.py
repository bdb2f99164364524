"""Read example polygons, each with the class of what it holds."""

import re
from pathlib import Path

import geopandas as gpd
import numpy as np

from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file
from uavlai.readers.patterns import beside
from uavlai.readers.plots import checked_outlines, read_polygons
from uavlai.readers.tables.ids import as_ids
from uavlai.readers.tables.names import listed, match_column
from uavlai.settings import Settings

MOST_EXAMPLES, MOST_CLASSES = 2000, 16


def read_examples(source: PathLike, settings: Settings) -> tuple[Path, list[Path], gpd.GeoDataFrame]:
    """The file, its companions, and its polygons with `class` as a name that can be part of a column's."""
    path = existing_file(source)
    frame = read_polygons(path, None, usual="examples")
    column = match_column(frame.columns, "class")
    if column is None:
        others = listed(frame.columns.drop(frame.geometry.name)) or "none"
        raise InputError(
            f"{path}: has no column 'class' (its columns: {others}). Add one that says plant or soil."
        )
    if not 0 < len(frame) <= MOST_EXAMPLES:
        raise InputError(f"{path}: holds {len(frame):,} polygons. Give from 2 to {MOST_EXAMPLES:,} examples.")
    names = [re.sub(r"[\W_]+", "_", name.casefold()).strip("_") for name in as_ids(frame[column]).fillna("")]
    if "" in names:
        rows = listed(np.flatnonzero(np.array(names) == "") + 1)
        raise InputError(f"{path}: the class is empty in rows {rows}. Fill it in, or delete those polygons.")
    if not 2 <= len(set(names)) <= MOST_CLASSES:
        raise InputError(
            f"{path}: has the classes {listed(sorted(set(names)))}. Give from 2 to {MOST_CLASSES}, with "
            "examples of everything in the plots, the soil included."
        )
    files = [path, *(beside(path, ".dbf", ".prj") if path.suffix.lower() == ".shp" else [])]
    outlines = checked_outlines(frame.geometry, str(path), settings, [])
    return path, files, gpd.GeoDataFrame({"class": names}, geometry=outlines.reset_index(drop=True))
