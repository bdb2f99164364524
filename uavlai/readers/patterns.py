"""The data files that a pattern such as `lines/*.hdr` stands for, and those that lie beside one."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from uavlai.errors import InputError
from uavlai.files import PathLike, path_list, user_path

_SIDECARS = (".hdr", ".xml", ".ovr", ".msk", ".tfw", ".jgw", ".pgw", ".wld", ".prj", ".qml", ".lax", ".sta")


def matching_files(folder: Path, pattern: str) -> list[Path]:
    """The data files that a pattern matches, in order. A file whose own name has brackets is no pattern."""
    if os.path.isfile(folder / pattern):  # noqa: PTH113 (Path's raises on a name that is too long)
        return [folder / pattern]
    if not re.search(r"[*?\[]", pattern):
        return []
    # Some tiles of one delivery end in .tif and others in .TIF.
    pattern = re.sub(
        r"(?<=\.)[A-Za-z]+$", lambda end: "".join(f"[{c.lower()}{c.upper()}]" for c in end[0]), pattern
    )
    names = sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207 (takes absolute patterns)
    files = [folder / name for name in names if not (folder / name).is_dir()]
    return [file for file in files if file.suffix.lower() not in _SIDECARS] or files


def expanded(given: PathLike | Iterable[PathLike] | None) -> list[PathLike]:
    """The paths, with the files of each pattern in its place. No shell on Windows expands `tiles/*.laz`."""
    files: list[PathLike] = []
    for path in path_list(given):
        files += matching_files(Path(), str(user_path(path))) or [path]
    return files


def required_files(folder: Path, pattern: str) -> list[Path]:
    """The same, where finding none is an error."""
    if files := matching_files(folder, pattern):
        return files
    if os.path.isdir(folder / pattern):  # noqa: PTH112
        raise InputError(
            f"{folder / pattern}: is a folder. Name its files, such as '{pattern.rstrip('/')}/*.tif'."
        )
    raise InputError(f"{folder / pattern}: no such file. Paths start from the season file's folder.")


def beside(file: Path, *endings: str) -> list[Path]:
    """The files named like this one with one of these endings, added or in place of its own, in any case."""
    names = {f"{stem}{ending}".lower() for stem in (file.name, file.stem) for ending in endings}
    with os.scandir(file.parent) as entries:
        return sorted(Path(entry) for entry in entries if entry.name.lower() in names and entry.is_file())
