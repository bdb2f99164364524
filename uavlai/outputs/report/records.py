"""Paths and messages without the user's folders."""

import re
from collections.abc import Iterable
from pathlib import PureWindowsPath

# These match the start of a word, and one folder's name. Punctuation followed by a space ends a path.
_START = r"(?<![^\s'\"(=])"
_FOLDER = r"(?:(?![.,:;] )[^\\/\n])+[\\/]+"
_FILE = r"[^\\/\n:]*?\.[A-Za-z]\w{1,7}\b"
_ABSOLUTE = rf"{_START}(?:[A-Za-z]:[\\/]|\\\\|~?/(?!\s))(?:{_FOLDER})*"
# Messages name their file first, as in "my data/lai.csv: ...". Only in that place may a relative path hold
# spaces, since the colon marks its end.
_LEADING = rf"(?:^|(?<=: ))(?:[^\\/\n:]+[\\/]+)+(?={_FILE}:)"
_RELATIVE = rf"{_START}(?!docs/[\w-]+\.md)(?:[^\s\\/'\"(=]+[\\/]+)+(?=[^\s\\/]*\.[A-Za-z]\w{{1,7}}\b)"


def without_folders(message: str, known: Iterable[str] = ()) -> str:
    """A message with each path cut to its file's name.

    The `known` paths are cut for certain, however much of their start the message left out.
    """
    if not re.search(r"[\\/]", message):
        return message
    for path in map(PureWindowsPath, known):
        if path.name in message:
            folders = [re.escape(part.strip("\\")) + r"[\\/]+" for part in path.parts[:-1]]
            ends = "|".join("".join(folders[cut:]) for cut in range(len(folders)))
            message = re.sub(rf"{_START}(?:\.\.?[\\/])*(?:{ends})(?={re.escape(path.name)})", "", message)
    for pattern in (_ABSOLUTE, _LEADING, _RELATIVE):
        message = re.sub(pattern, "", message)
    return message
