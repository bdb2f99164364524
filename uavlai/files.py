"""Guard inputs and outputs: an output appears whole or not at all, and never replaces an input."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from uavlai.errors import InputError, OutputError

PathLike = str | os.PathLike[str]

_SAMPLES, _SAMPLE_BYTES = 16, 2**14


def path_list(given: PathLike | Iterable[PathLike] | None) -> list[PathLike]:
    """One path, several or none, as a list."""
    return [] if given is None else [given] if isinstance(given, str | os.PathLike) else list(given)


def existing_file(path: PathLike) -> Path:
    """The path of a local, readable file. URLs and GDAL's virtual paths are not files."""
    file = Path(path).expanduser()
    try:
        file.open("rb").close()
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Give a readable file.") from None
    return file


def fingerprint(files: Iterable[Path]) -> str:
    """A mark of these files' sizes and of blocks from all along them. It survives moving and renaming."""
    marks = []
    for path in files:
        size = path.stat().st_size
        mark = hashlib.sha256(str(size).encode())
        with path.open("rb") as file:
            for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
                file.seek(start)
                mark.update(file.read(_SAMPLE_BYTES))
        marks.append(mark.digest())
    return hashlib.sha256(b"".join(sorted(marks))).hexdigest()[:16]


def check_output(
    path: PathLike, *, overwrite: bool = False, inputs: Iterable[object] = (), suffixes: Sequence[str] = ()
) -> Path:
    """Refuse, before any work, an output that could not or must not be written."""
    target = Path(path).expanduser()
    if suffixes and target.suffix.lower() not in suffixes:
        raise OutputError(f"{path}: unknown output format. End the name with {' or '.join(suffixes)}.")
    if target.is_dir():
        raise OutputError(f"{path}: is a folder. Give a file name.")
    if target.exists():
        for source in inputs:
            if isinstance(source, str | os.PathLike) and Path(source).exists() and target.samefile(source):
                raise OutputError(f"{path}: is an input, and inputs are never overwritten. Use another name.")
        if not overwrite:
            raise OutputError(f"{path}: already exists. Use another name, or --overwrite to replace it.")
    folder = next(parent for parent in target.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise OutputError(f"{path}: cannot write in {folder}. Choose a writable folder.")
    return target


@contextmanager
def scratch_beside(target: Path) -> Iterator[Path]:
    """A hidden folder on the target's disk, removed afterwards. Failed writes become OutputError."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".uavlai-", dir=target.parent) as folder:
            yield Path(folder)
    except OSError as error:
        raise OutputError(
            f"{target}: could not be written ({error.strerror or error}). Earlier output is untouched. "
            "Check that the disk has room, the folder is writable and no other program has the file open."
        ) from error


@contextmanager
def staged(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same name; it replaces `path` only if the block succeeds."""
    target = Path(path).expanduser().resolve()
    with scratch_beside(target) as folder:
        draft = folder / target.name
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
