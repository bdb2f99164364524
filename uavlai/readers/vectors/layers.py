"""The layers of a vector file, read without following any address in it.

GDAL chooses its driver by a file's content, and some drivers go to the network. It is therefore given only
files that begin as their name promises, and GeoJSON that we have parsed ourselves.
"""

import re
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import pandas as pd
import pyogrio
import shapely

from uavlai.errors import InputError
from uavlai.readers.vectors.dxf import dxf_layers
from uavlai.readers.vectors.geojson import read_geojson
from uavlai.readers.vectors.kml import read_kml
from uavlai.readers.vectors.paths import name_for_gdal

_BEGINNINGS = {
    ".shp": rb"\0\0\x27\x0a",
    ".dbf": rb"(?s).{1,31}\0",
    ".gpkg": rb"SQLite format 3\0",
    ".fgb": rb"fgb.fgb",
    ".dxf": rb"(\xef\xbb\xbf)?\s*(999|0)\s*[\r\n]|AutoCAD Binary DXF",
}
SUFFIXES = (".geojson", ".json", ".shp", ".zip", ".gpkg", ".kml", ".kmz", ".fgb", ".dxf")
_ZIPPED = (".shp", ".kml", ".gpkg", ".geojson")
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
_MOST_UNPACKED_MB = 2000


class Layer(NamedTuple):
    """`kind` is the type of geometry, or None for a plain table. `read` gives the rows.

    What was left out of them is listed in their `attrs["notes"]`.
    """

    name: str
    kind: str | None
    read: Callable[[], Any]


@contextmanager
def open_layers(file: Path, most_rows: int | None = None) -> Iterator[list[Layer]]:
    """The layers of a file, or of all the files in an archive. They can be read within the block."""
    try:
        # GDAL remarks on repeated feature numbers and measured geometry; neither is used.
        with warnings.catch_warnings(action="ignore"), _unpacked(file) as files:
            layers = [layer for member in files for layer in _layers(member, most_rows)]
            # GDAL's KMZ has a main file that only links to the others in the archive.
            filled = [layer for layer in layers if file.suffix.lower() != ".kmz" or len(layer.read())]
            yield filled or layers
    except InputError:
        raise
    except (RuntimeError, ValueError, SyntaxError, shapely.errors.ShapelyError) as error:
        cause = str(error).split("; It might help")[0]
        raise InputError(
            f"{file}: cannot be read ({cause}). Export it again; a Shapefile needs its .shx, .dbf and .prj "
            "beside it."
        ) from None


@contextmanager
def _unpacked(file: Path) -> Iterator[list[Path]]:
    if file.suffix.lower() not in (".zip", ".kmz"):
        yield [file]
        return
    with tempfile.TemporaryDirectory(prefix="uavlai-") as folder:
        try:
            with zipfile.ZipFile(file) as archive:
                members = [
                    member
                    for member in archive.infolist()
                    if PurePosixPath(member.filename).suffix.lower() in _ZIPPED + _SHAPEFILE_PARTS
                    and "__MACOSX" not in member.filename
                ]
                if sum(member.file_size for member in members) > _MOST_UNPACKED_MB * 1e6:
                    raise ValueError(f"it unpacks to more than {_MOST_UNPACKED_MB} MB")
                files = [Path(archive.extract(member, folder)) for member in members]
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
            raise ValueError(error) from None
        yield [member for member in files if member.suffix.lower() in _ZIPPED]


def _layers(file: Path, most_rows: int | None) -> list[Layer]:
    suffix = file.suffix.lower()
    if suffix in (".geojson", ".json"):
        return [_held(*read_geojson(file))]
    if suffix == ".kml":
        return [_held(file.stem, read_kml(file))]
    with file.open("rb") as stream:
        if not re.match(_BEGINNINGS[suffix], stream.read(64)):
            raise ValueError(f"it does not begin as a {suffix} file does")
    read = partial(_read, name_for_gdal(file), most_rows)
    if suffix == ".dxf":
        return [_held(name, rows) for name, rows in dxf_layers(read("entities")).items()]
    return [
        Layer(name, kind, partial(read, name))
        for name, kind in pyogrio.list_layers(name_for_gdal(file))
        if name != "layer_styles"
    ]


def _held(name: str, rows: Any) -> Layer:
    return Layer(name, " and ".join(sorted(set(rows.geom_type.dropna()))) or "Unknown", lambda: rows)


def _read(dataset: str, most_rows: int | None, layer: str) -> pd.DataFrame:
    rows = pyogrio.read_dataframe(dataset, layer=layer, max_features=most_rows, on_invalid="fix")
    # GDAL passes over a Shapefile's rows that are marked as deleted, and those past the end of a short .dbf.
    whole_shapefile = dataset.lower().endswith(".shp") and len(rows) != most_rows
    if whole_shapefile and (lost := pyogrio.read_info(dataset)["features"] - len(rows)):
        rows.attrs["notes"] = [f"{lost} shapes were left out: their rows in the .dbf are deleted or missing."]
    return rows
