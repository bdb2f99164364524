"""Paths and messages without the user's folders."""

import re
from collections.abc import Iterable
from pathlib import PureWindowsPath

# Where an absolute path starts on any system, and one folder in it. Punctuation and a space end a path.
_ROOT = r"(?<![^\s'\"(=])(?:[A-Za-z]:[\\/]|\\\\|~?/(?!\s))"
_FOLDER = r"(?:(?![.,:;] )[^\\/\n])+[\\/]+"


def file_name(path: str) -> str:
    """The last part of a path, which may have been written on another system."""
    return PureWindowsPath(path).name


def without_folders(message: str, known: Iterable[str] = ()) -> str:
    """A message with each absolute path cut to its file's name. The `known` paths are cut for certain."""
    folders = {path[: end.end()] for path in known for end in re.finditer(r"(?<=[^\\/])[\\/]", path)}
    starts = [*map(re.escape, sorted(folders, key=len, reverse=True)), _ROOT]
    return re.sub(f"(?:{'|'.join(starts)})(?:{_FOLDER})*", "", message)
