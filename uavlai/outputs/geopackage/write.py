"""Write a result as a GeoPackage that opens styled in QGIS, or plain plot polygons."""

import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyogrio
import shapely

from uavlai.columns import Column, free_names
from uavlai.errors import OutputError
from uavlai.files import PathLike, staged, user_path
from uavlai.outputs.geopackage.styles import Style, vector_styles
from uavlai.outputs.geopackage.trait_styles import trait_styles
from uavlai.outputs.geopackage.user_columns import with_user_columns
from uavlai.outputs.tables import arrow_column, json_values
from uavlai.readers.result import read_run
from uavlai.readers.vectors.paths import is_misread
from uavlai.results.result import DICTIONARY, FEATURES, FORMAT_VERSION, RUN, Result

MOST_COLUMNS = 1998
PLOT_SUFFIXES = (".gpkg", ".geojson")
_SYNCING = "OGR_SQLITE_SYNCHRONOUS"
_STYLES, _OWNER = "layer_styles", "uavlai"
_STYLE_TABLE = f"""
    CREATE TABLE IF NOT EXISTS {_STYLES} (
        id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256), f_table_schema TEXT(256),
        f_table_name TEXT(256), f_geometry_column TEXT(256), styleName TEXT(30), styleQML TEXT, styleSLD TEXT,
        useAsDefault BOOLEAN, description TEXT, owner TEXT(30), ui TEXT(30), update_time DATETIME);
    INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier, srs_id)
        VALUES ('{_STYLES}', 'attributes', '{_STYLES}', 0);
    DELETE FROM {_STYLES} WHERE owner = '{_OWNER}';
"""


def write_geopackage(result: Result, path: PathLike, keep_user_layers: bool = False) -> None:
    """Write the whole file or nothing.

    With `keep_user_layers`, the layers and styles that the user added to an earlier result at this path
    are carried over, and so are their columns in our layers with polygons.
    """
    target = user_path(path)
    table = result.table.rename(columns=free_names(result.table.columns, ["fid", "geom"]))
    maps = [table, *(layer for layer in result.layers.values() if isinstance(layer, gpd.GeoDataFrame))]
    dictionary = {name: Column(name) for layer in maps for name in layer if name != "geometry"}
    entries = [
        (name, own.label, own.unit, own.description) for name, own in (dictionary | result.columns).items()
    ]
    run = {**json_values(result.run), "format_version": FORMAT_VERSION, "layers": list(result.layers)}
    layers = {
        FEATURES: table,
        **result.layers,
        DICTIONARY: pd.DataFrame(entries, columns=["name", "label", "unit", "description"]),
        RUN: pd.DataFrame({"key": list(run), "value": [json.dumps(value) for value in run.values()]}),
    }
    with _draft_of(target) as draft:
        obsolete: set[str] = set()
        if keep_user_layers and (earlier := read_run(target)):
            _copy(target, draft, set(result.layers) - set(earlier["layers"]))
            layers, obsolete = with_user_columns(layers, target, {FEATURES, *earlier["layers"]})
        for name in obsolete:
            _drop_layer(name, draft, target)
        for name, layer in layers.items():
            _write_layer(layer, name, draft, target)
        styles = {}
        if isinstance(table, gpd.GeoDataFrame):
            styles[FEATURES] = vector_styles(Result(table, result.layers, result.columns, result.run))
        if "curves" in result.layers and isinstance(result.layers.get("traits"), gpd.GeoDataFrame):
            styles["traits"] = trait_styles(result)
        if styles:
            _write_styles(styles, draft)


def write_plots(plots: gpd.GeoDataFrame, path: PathLike) -> None:
    """Write one layer named `plots`, as GeoPackage or GeoJSON."""
    target = user_path(path)
    with _draft_of(target) as draft:
        if target.suffix.lower() == ".gpkg":
            _write_layer(plots, "plots", draft, target)
        else:  # GeoJSON can only name a CRS by its code.
            pyogrio.write_dataframe(plots if plots.crs.to_epsg() else plots.to_crs(4326), draft, "plots")


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    check_not_open(target)
    with staged(target) as draft:
        try:
            with _within_gdals_reach(draft) as reachable, _without_syncing():
                yield reachable
        except (sqlite3.Error, pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
            # SQLite reports a full disk in its own errors, and GDAL quotes whole statements.
            raise OSError(str(error)[-200:]) from error
        check_not_open(target)


@contextmanager
def _without_syncing() -> Iterator[None]:
    """SQLite would wait for the disk some eighty times. A draft is synced once, before it is published."""
    before = pyogrio.get_gdal_config_option(_SYNCING)
    pyogrio.set_gdal_config_options({_SYNCING: False})
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options({_SYNCING: before})


@contextmanager
def _within_gdals_reach(draft: Path) -> Iterator[Path]:
    """The draft or, if pyogrio would write to another path than that, a temporary file to copy to it."""
    if not is_misread(draft):
        yield draft
        return
    with tempfile.TemporaryDirectory(prefix="uavlai-") as folder:
        stand_in = Path(folder, f"draft{draft.suffix}")
        if is_misread(stand_in):
            raise OSError(
                f"GDAL cannot write there, nor in {tempfile.gettempdir()}; set TMPDIR to another folder"
            )
        yield stand_in
        shutil.copyfile(stand_in, draft)


def check_not_open(path: PathLike) -> None:
    """Refuse to replace a GeoPackage that another program is writing.

    Its journal would be replayed into the new file and corrupt it. A journal left by a crash is settled.
    """
    target = user_path(path).resolve()
    journals = [target.with_name(target.name + ending) for ending in ("-wal", "-shm", "-journal")]
    if not target.exists():
        for orphan in filter(Path.exists, journals):
            orphan.unlink()
        return
    try:
        with closing(sqlite3.connect(target, timeout=0.5, isolation_level=None)) as database:
            if any(map(Path.exists, journals)):
                database.execute("PRAGMA journal_mode = DELETE")
            database.executescript("BEGIN EXCLUSIVE; ROLLBACK")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise OutputError(
                f"{path}: is open in another program, such as QGIS, and was left as it is. "
                "Close it there, or use another name."
            ) from None


def _copy(target: Path, draft: Path, new_layers: set[str]) -> None:
    """Start the draft as a copy of the earlier result."""
    with closing(sqlite3.connect(target)) as source, closing(sqlite3.connect(draft)) as copy:
        present = {name.lower() for (name,) in source.execute("SELECT name FROM sqlite_master")}
        if clashes := sorted(new_layers & present):
            raise OutputError(f"{target}: your layer '{clashes[0]}' has the name of one of ours. Rename it.")
        source.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")


def _drop_layer(name: str, draft: Path, target: Path) -> None:
    # pyogrio cannot delete a layer, but in replacing one it clears away the spatial index and its records.
    _write_layer(pd.DataFrame({"nothing": [0]}), name, draft, target)
    with closing(sqlite3.connect(draft)) as database, database:
        database.execute('DROP TABLE "{}"'.format(name.replace('"', '""')))
        for register in ("gpkg_ogr_contents", "gpkg_contents"):
            database.execute(f"DELETE FROM {register} WHERE table_name = ?", (name,))


def _write_layer(frame: pd.DataFrame, name: str, draft: Path, target: Path) -> None:
    spatial = isinstance(frame, gpd.GeoDataFrame)
    names = free_names([str(column) for column in frame if column != "geometry"], ["fid", "geom"])
    if len(names) > MOST_COLUMNS:
        raise OutputError(
            f"{target}: layer {name} has {len(names):,} columns, and a GeoPackage holds {MOST_COLUMNS:,}. "
            "Write .csv or .parquet instead."
        )
    arrays = {names[str(column)]: _field(values) for column, values in frame.items() if column != "geometry"}
    options: dict[str, Any] = {}
    if spatial:
        shapes = frame.geometry.to_numpy().copy()
        shapes[shapely.is_empty(shapes)] = None
        single = shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
        multi = bool((~single & ~shapely.is_missing(shapes)).any())
        if multi:
            shapes[single] = [shapely.MultiPolygon([shape]) for shape in shapes[single]]
        arrays["geom"] = pa.array(shapely.to_wkb(shapes), pa.binary())
        kind = "MultiPolygon" if multi else "Polygon"
        options = {"geometry_name": "geom", "geometry_type": kind, "crs": frame.crs.to_wkt()}
    # Version 1.2 opens without a warning in the GDAL of older QGIS releases.
    pyogrio.write_arrow(
        pa.table(arrays), draft, layer=name, driver="GPKG", dataset_options={"VERSION": "1.2"}, **options
    )


def _field(values: pd.Series) -> pa.Array:
    """A column in a type of the standard, whose times are all in UTC. Any other type becomes text."""
    array = arrow_column(values)
    if pa.types.is_dictionary(array.type):
        return _field(values.astype(object))
    if pa.types.is_timestamp(array.type):
        return array.cast(pa.timestamp("ms", "UTC"), safe=False)
    if pa.types.is_duration(array.type) or pa.types.is_time(array.type) or array.type.num_fields:
        return pa.array([None if value is None else str(value) for value in array.to_pylist()], pa.string())
    return array


def _write_styles(styles: dict[str, list[Style]], draft: Path) -> None:
    with closing(sqlite3.connect(draft)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        database.executescript(_STYLE_TABLE)
        query = f"SELECT f_table_name FROM {_STYLES} WHERE useAsDefault"
        users_default = {layer for (layer,) in database.execute(query)}
        # QGIS finds no style whose schema is NULL instead of empty.
        database.executemany(
            f"INSERT INTO {_STYLES} (f_table_catalog, f_table_schema, f_table_name, f_geometry_column, "
            "styleName, styleQML, styleSLD, useAsDefault, description, owner, update_time) "
            "VALUES ('', '', ?, 'geom', ?, ?, '', ?, ?, ?, strftime('%Y-%m-%dT%H:%M:%fZ'))",
            [
                (layer, style.name, style.qml, rank == 0 and layer not in users_default, style.title, _OWNER)
                for layer, own in styles.items()
                for rank, style in enumerate(own)
            ],
        )
