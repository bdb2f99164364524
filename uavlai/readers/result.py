"""Read one of our GeoPackages back."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

import pandas as pd

from uavlai.columns import Column
from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file
from uavlai.results.result import DICTIONARY, FEATURES, FORMAT_VERSION, RUN, Result
from uavlai.results.run import Run


def is_result(path: PathLike) -> bool:
    """Whether this is a GeoPackage that we wrote."""
    return read_run(existing_file(path)) is not None


def read_result(path: PathLike, other_layers: bool = True) -> Result:
    """Read a GeoPackage of ours, or only its `features`. Layers that the user added are left in the file."""
    import pyogrio

    from uavlai.readers.vectors.paths import name_for_gdal

    file = existing_file(path)
    run = read_run(file)
    if run is None:
        raise InputError(f"{path}: is not a uavlai GeoPackage, or is damaged. Give the output of extract.")
    if run.pop("format_version") > FORMAT_VERSION:
        raise InputError(f"{path}: was written by a newer uavlai. Upgrade uavlai to open it.")
    written = run.pop("layers")
    dataset = name_for_gdal(file)
    try:
        present = set(pyogrio.list_layers(dataset)[:, 0])
        names = (FEATURES, DICTIONARY, *(name for name in written if other_layers and name in present))
        # GDAL's default batch reserves hundreds of MB for a layer with a column per band.
        tables = {
            name: pyogrio.read_dataframe(dataset, layer=name, use_arrow=True, batch_size=2048)
            for name in names
        }
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise InputError(f"{path}: is damaged or lacks one of its layers ({error}). Make it again.") from None
    dictionary = tables.pop(DICTIONARY).fillna("")
    for layer, table in tables.items():
        for name in table.columns:
            # Among the traits, which have a row per plot, a column named date is the user's.
            if (name == "date" and layer != "traits") or pd.api.types.infer_dtype(table[name]) == "date":
                table[name] = pd.to_datetime(table[name]).astype("datetime64[ns]")
    columns = {row.name: Column(row.label, row.unit, row.description) for row in dictionary.itertuples()}
    return Result(tables.pop(FEATURES), tables, columns, cast(Run, run), file.absolute().parent)


def read_run(file: Path) -> dict[str, Any] | None:
    """The run record alone, or None if the file is not ours."""
    # Quoted whole, since SQLite refuses the usual URI of a file on a network drive, which names a server.
    uri = f"file:{quote(bytes(file.resolve()), safe='')}?mode=ro"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as database:
            run = {key: json.loads(value) for key, value in database.execute(f"SELECT key, value FROM {RUN}")}
    except (sqlite3.DatabaseError, ValueError, TypeError):
        return None
    return run if isinstance(run.get("format_version"), int) and "layers" in run else None
