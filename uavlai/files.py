"""Guard inputs and outputs: an output appears whole or not at all, and never replaces an input."""

import hashlib
import os
import secrets
import shutil
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from uavlai.errors import InputError, OutputError

PathLike = str | os.PathLike[str]

_SAMPLES, _SAMPLE_BYTES = 16, 2**14
# File systems allow 255, and the names of journals and caches add to an output's.
_LONGEST_NAME_BYTES = 240
_SCRATCH = ".uavlai-"
# A scratch folder's subfolder for earlier files: while they are moved aside, and once they all have been.
_EARLIER, _REPLACED = "earlier", "replaced"


class _Promised(threading.local):
    """The outputs that this run found absent and may not overwrite, should another run write them first."""

    def __init__(self) -> None:
        self.new: set[Path] = set()


_promised = _Promised()


def path_list(given: PathLike | Iterable[PathLike] | None) -> list[PathLike]:
    """One path, several or none, as a list."""
    return [] if given is None else [given] if isinstance(given, str | os.PathLike) else list(given)


def user_path(path: PathLike) -> Path:
    """The path, with a leading `~` folder as the home folder. A name such as `~plots.gpkg` stays as it is."""
    given = Path(path)
    if given.parts[:1] != ("~",):
        return given
    # Path drops the dot of `./~`, which is a folder of that name.
    return given.absolute() if os.fspath(path).startswith(".") else Path.home().joinpath(*given.parts[1:])


def existing_file(path: PathLike) -> Path:
    """The path of a local, readable file. URLs and GDAL's virtual paths are not files."""
    file = user_path(path)
    try:
        file.open("rb").close()
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Give a readable file.") from None
    return file


def fingerprint(files: Iterable[Path]) -> str:
    """A mark of these files' sizes and of blocks from all along them. It survives moving and renaming.

    A file that is listed twice, as by a relative and an absolute path, counts once.
    """
    marks = []
    for path in files:
        size = path.stat().st_size
        mark = hashlib.sha256(str(size).encode())
        with path.open("rb") as file:
            for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
                file.seek(start)
                mark.update(file.read(_SAMPLE_BYTES))
        marks.append(mark.digest())
    return hashlib.sha256(b"".join(sorted(set(marks)))).hexdigest()[:16]


def check_output(
    path: PathLike, *, overwrite: bool = False, inputs: Iterable[object] = (), suffixes: Sequence[str] = ()
) -> Path:
    """Refuse, before any work, an output that could not or must not be written.

    Without `overwrite`, writing it through `staged` later on still replaces nothing.
    """
    target = user_path(path)
    if suffixes and target.suffix.lower() not in suffixes:
        raise OutputError(f"{path}: unknown output format. End the name with {' or '.join(suffixes)}.")
    if len(os.fsencode(target.name)) > _LONGEST_NAME_BYTES:
        raise OutputError(f"{path}: the name is too long. Use at most {_LONGEST_NAME_BYTES} plain letters.")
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
    (_promised.new.discard if overwrite else _promised.new.add)(target.resolve())
    return target


@contextmanager
def scratch_beside(target: Path) -> Iterator[Path]:
    """A hidden folder on the target's disk, removed afterwards. Failed writes become OutputError."""
    # Not one of tempfile's: on Windows, files from such a private folder stay unreadable to colleagues.
    folder = target.absolute().with_name(_SCRATCH + secrets.token_hex(4))
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        clear_scratch(folder.parent)
        with _owning(folder):
            folder.mkdir()
            yield folder
    except OSError as error:
        raise OutputError(
            f"{target}: could not be written ({error.strerror or error}). What was there is untouched. "
            "Check that the disk has room, the folder is writable and no other program has the file open."
        ) from error


def clear_scratch(folder: Path) -> None:
    """Remove the scratch folders that killed runs left here, after making any half-done swap whole."""
    for abandoned in list(folder.glob(_SCRATCH + "?" * 8)):
        with suppress(OSError), _owning(abandoned):
            pass


@contextmanager
def _owning(folder: Path) -> Iterator[None]:
    """Lock a scratch folder, and remove it afterwards. That fails while the folder's own run is alive."""
    from filelock import FileLock

    lock = FileLock(folder.with_name(f"{folder.name}.lock"), blocking=False)
    lock.acquire()
    try:
        yield
    finally:
        # If that fails, the folder may hold the only copy of a file, and is left for the next run.
        with suppress(OSError):
            _settle_swap(folder)
            shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()


@contextmanager
def staged(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same name; it replaces `path` only if the block succeeds."""
    target = user_path(path).resolve()
    with scratch_beside(target) as folder:
        yield folder / target.name
        _flush(folder / target.name)
        _publish(folder / target.name, target)


def publish_all(drafts: Sequence[Path], folder: Path, outdated: Sequence[Path]) -> None:
    """Move the files of a scratch folder into `folder`, and remove the `outdated` ones: all, or nothing.

    Windows cannot move a file that another program has open, so the earlier files are first moved aside.
    After a failure or a kill, `_settle_swap` sees from their folder's name which set is to stand.
    """
    if not drafts:
        return
    folder, aside = folder.resolve(), drafts[0].with_name(_EARLIER)
    for draft in drafts:
        _flush(draft)
    aside.mkdir()
    for earlier in [*(folder / draft.name for draft in drafts), *outdated]:
        if earlier.exists() and earlier not in _promised.new:
            earlier.rename(aside / earlier.name)
    with ExitStack() as undo:
        undo.callback(aside.rename(aside.with_name(_REPLACED)).rename, aside)
        for draft in drafts:
            _publish(draft, folder / draft.name)
            undo.callback((folder / draft.name).rename, draft)
        undo.pop_all()


def _settle_swap(scratch: Path) -> None:
    """Put back the earlier files or, if they had all been moved aside, move in the rest of the new ones."""
    waiting = scratch if (scratch / _REPLACED).is_dir() else scratch / _EARLIER
    for file in list(waiting.glob("*")):
        place = scratch.with_name(file.name)
        # An empty file only reserves the name. Any other has been written since, and is kept.
        if file.is_file() and not (place.exists() and place.stat().st_size):
            place.unlink(missing_ok=True)
            file.rename(place)


def _flush(draft: Path) -> None:
    with draft.open("rb+") as written:
        os.fsync(written.fileno())


def _publish(draft: Path, target: Path) -> None:
    with ExitStack() as undo:
        if target in _promised.new:
            _promised.new.remove(target)
            try:
                target.touch(exist_ok=False)  # Of two runs, the system lets only one create it.
            except FileExistsError:
                raise OutputError(
                    f"{target}: was written by another run meanwhile, and is kept. Use another name."
                ) from None
            undo.callback(target.unlink)
        elif target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
        undo.pop_all()
