"""Remember each finished piece of a season, under a key made from everything that it depends on."""

import hashlib
import io
import json
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import pandas as pd
import pyarrow as pa

from uavlai import __version__
from uavlai.errors import OutputError
from uavlai.files import staged
from uavlai.outputs.tables import json_values

_WHOLE_FILE_BYTES = 16 * 2**20
_SAMPLES, _SAMPLE_BYTES = 64, 2**16


class Entry(NamedTuple):
    """A piece of work's answer, as plain data: JSON values and tables."""

    values: dict[str, Any]
    tables: dict[str, pd.DataFrame]


def digest(*parts: Any) -> str:
    """A key that differs whenever any of these JSON values does."""
    return hashlib.sha256(json.dumps(json_values(parts), sort_keys=True).encode()).hexdigest()[:32]


def file_stamp(path: Path) -> tuple[int, int, int] | None:
    """Size, time of modification and time of change. Copying tools can keep the first two, not the third."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_digest(path: Path) -> str:
    """A mark of every byte of the file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def input_digest(path: Path) -> str:
    """A small file is known by its content, and a large one by its stamp and blocks from all along it.

    Reading all of every cube would make each run cost as much as measuring the season anew. The blocks are
    more than a `fingerprint` takes, since on Windows a stamp does not show a rewrite that keeps the time.
    """
    if (size := path.stat().st_size) <= _WHOLE_FILE_BYTES:
        return file_digest(path)
    sampled = hashlib.sha256(repr(file_stamp(path)).encode())
    with path.open("rb") as file:
        for sample in range(_SAMPLES):
            file.seek(sample * (size - _SAMPLE_BYTES) // (_SAMPLES - 1))
            sampled.update(file.read(_SAMPLE_BYTES))
    return sampled.hexdigest()


@cache
def program_digest() -> str:
    """The version and the code that measures, since installs from source change under one version."""
    root = Path(__file__).parents[2]
    files = sorted(file for part in ("methods", "readers", "sensors") for file in (root / part).rglob("*.py"))
    return digest(__version__, [file_digest(file) for file in files])


def pack(entry: Entry) -> bytes:
    """A zip of JSON and Arrow tables. Its checksums show damage, and opening it runs no code."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("values.json", json.dumps([json_values(entry.values), list(entry.tables)]))
        for number, frame in enumerate(entry.tables.values()):
            table, sink = pa.Table.from_pandas(frame, nthreads=1), io.BytesIO()
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table)
            archive.writestr(f"{number}.arrow", sink.getvalue())
    return packed.getvalue()


def unpack(packed: bytes) -> Entry:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        values, names = json.loads(archive.read("values.json"))
        tables = (pa.ipc.open_stream(archive.read(f"{number}.arrow")) for number in range(len(names)))
        return Entry(values, {name: table.read_pandas() for name, table in zip(names, tables, strict=True)})


class Cache:
    """A folder with a file for each key."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._used: set[str] = set()

    def get(self, key: str) -> Entry | None:
        """The entry, or None if it is absent or damaged."""
        self._used.add(key)
        try:
            return unpack((self.folder / f"{key}.zip").read_bytes())
        except (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile):
            return None

    def put(self, key: str, packed: bytes) -> None:
        self._used.add(key)
        with staged(self.folder / f"{key}.zip") as draft:
            draft.write_bytes(packed)

    def keep(self, keys: Iterable[str]) -> None:
        """Spare these entries from `forget_unused`, though this run may not ask for them."""
        self._used.update(keys)

    def update(self, key: str, values: dict[str, Any]) -> None:
        """Remember JSON values, touching the disk only if they are new."""
        if self.get(key) != (entry := Entry(values, {})):
            self.put(key, pack(entry))

    def forget_unused(self) -> None:
        """Remove the entries that this run did not ask for, and the drafts of runs that were killed."""
        for item in list(self.folder.iterdir()):
            if item.name.startswith(".uavlai-"):
                shutil.rmtree(item, ignore_errors=True)
            elif re.fullmatch(r"[0-9a-f]{32}\.zip", item.name) and item.stem not in self._used:
                item.unlink()


def cache_folder(output: Path) -> Path:
    return output.resolve().with_name(f"{output.resolve().name}.cache")


@contextmanager
def open_cache(output: Path | None) -> Iterator[Cache]:
    """The cache of this result, which one run holds at a time. The system unlocks it after a kill."""
    if output is None:
        with tempfile.TemporaryDirectory(prefix="uavlai-") as scratch:
            yield Cache(Path(scratch))
        return
    folder = cache_folder(output)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / "lock").acquire(timeout=1)
    except filelock.Timeout:
        raise OutputError(f"{output}: another run is updating it. Wait until that one ends.") from None
    except OSError as error:
        raise OutputError(f"{folder}: cannot hold the cache ({error}). Use another output name.") from None
    with lock:
        yield Cache(folder)
