"""Paths that pyogrio takes as they are. It reads a path as a URI, and would cut it at a `!` or a `;`."""

from pathlib import Path

from pyogrio.util import vsi_path


def is_misread(file: Path) -> bool:
    """Whether pyogrio would open another file than this one."""
    return vsi_path(str(file.absolute())) != str(file.absolute())


def name_for_gdal(file: Path) -> str:
    """The name to read a file by. pyogrio leaves a name alone if it has one of GDAL's own prefixes."""
    name = str(file.absolute())
    if not is_misread(file):
        return name
    # Through a virtual file, SQLite would miss the latest edits of a GeoPackage that is open in QGIS.
    if file.suffix.lower() == ".gpkg":
        return 'GPKG:"{}"'.format(name.replace("\\", "\\\\").replace('"', '\\"'))
    return f"/vsisubfile/0,{name}"
