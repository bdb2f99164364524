"""Paths that pyogrio takes as they are. It reads a path as a URI, and would cut it at a `!` or a `;`."""

from pathlib import Path

from pyogrio.util import vsi_path


def is_misread(file: Path) -> bool:
    """Whether pyogrio would open another file than this one."""
    return vsi_path(str(file.absolute())) != str(file.absolute())


def name_for_gdal(file: Path) -> str:
    """The name to read a file by. pyogrio leaves GDAL's virtual paths alone; this one is the whole file."""
    return f"/vsisubfile/0,{file.absolute()}" if is_misread(file) else str(file.absolute())
