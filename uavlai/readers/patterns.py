"""The data files that a path, a folder or a pattern such as `lines/*.hdr` stands for."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file, path_list
from uavlai.readers.tables.names import natural_order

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


def required_files(folder: Path, pattern: str) -> list[Path]:
    """The same, where finding none is an error."""
    if files := matching_files(folder, pattern):
        return files
    if os.path.isdir(folder / pattern):  # noqa: PTH112
        raise InputError(
            f"{folder / pattern}: is a folder. Name its files, such as '{pattern.rstrip('/')}/*.tif'."
        )
    raise InputError(f"{folder / pattern}: no such file. Paths start from the season file's folder.")


def gather_files(sources: PathLike | Iterable[PathLike], suffixes: tuple[str, ...]) -> list[Path]:
    """Each file once. A folder gives its files with these endings, subfolders included, in natural order."""
    files: dict[Path, Path] = {}
    for source in path_list(sources):
        path = Path(source).expanduser()
        if path.is_dir():
            found = [
                file for file in path.rglob("[!.]*") if file.suffix.lower() in suffixes and file.is_file()
            ]
            if not found:
                raise InputError(f"{source}: holds no {', '.join(suffixes)} files. Check the folder.")
        else:
            found = list(map(existing_file, matching_files(Path(), str(path)))) or [existing_file(source)]
        for file in sorted(found, key=natural_order):
            files.setdefault(file.resolve(), file)
    return list(files.values())
