"""What a result's run recorded, alike for one flight and a season, and without the user's folders."""

import re
from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import Any

from uavlai.results.result import Result

# Where an absolute path starts on any system, and one folder in it. Punctuation and a space end a path.
_ROOT = r"(?<![^\s'\"(=])(?:[A-Za-z]:[\\/]|\\\\|~?/(?!\s))"
_FOLDER = r"(?:(?![.,:;] )[^\\/\n])+[\\/]+"


def flight_records(result: Result, prefix: str) -> dict[str, dict[str, Any]]:
    """What a sensor decided on each date that it measured. A flight without a date is under ''."""
    run = result.run
    if "season" in run:
        return {
            day: found[prefix] for day, found in sorted(run["season"]["flights"].items()) if prefix in found
        }
    if prefix not in run.get("sensors", {}):
        return {}
    return {next((entry["date"] for entry in run["inputs"] if entry["date"]), ""): run["sensors"][prefix]}


def file_name(path: str) -> str:
    """The last part of a path, which may have been written on another system."""
    return PureWindowsPath(path).name


def without_folders(message: str, known: Iterable[str] = ()) -> str:
    """A message with each absolute path cut to its file's name. The `known` paths are cut for certain."""
    folders = {path[: end.end()] for path in known for end in re.finditer(r"(?<=[^\\/])[\\/]", path)}
    starts = [*map(re.escape, sorted(folders, key=len, reverse=True)), _ROOT]
    return re.sub(f"(?:{'|'.join(starts)})(?:{_FOLDER})*", "", message)
