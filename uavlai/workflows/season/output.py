"""Update a season's own result in place, and no other file."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.util import hash_pandas_object

from uavlai.errors import InputError, OutputError
from uavlai.files import PathLike, check_output, user_path
from uavlai.outputs.figures.files import FIGURE_SUFFIXES, save_figure
from uavlai.outputs.geopackage.user_columns import written_columns
from uavlai.outputs.geopackage.write import write_geopackage
from uavlai.outputs.tables import TABLE_SUFFIXES, json_values, write_table
from uavlai.readers.result import read_run
from uavlai.readers.season import SeasonFile
from uavlai.workflows.season.cache import Cache, cache_folder, digest, file_digest, file_stamp
from uavlai.workflows.season.result import Season

_RECEIPT = digest("the flat table as last written")  # A GeoPackage's holds only its state.


def named_files(season: SeasonFile) -> list[Path]:
    """Every file that the season names and that can be found."""
    weather = map(season.traits.get, ("radiation", "temperature"))
    named = [season.path, season.plots, season.dtm, season.truth, *weather, *season.models]
    listings = {path for flight in season.flights for path in flight.settings.files().values()}
    files = [path for path in named if isinstance(path, Path)]
    files += [Path(listing) for listing in listings if os.path.isfile(listing)]  # noqa: PTH113
    return files + _flight_files(season)


def _patterns(season: SeasonFile) -> list[str]:
    return [text for flight in season.flights for texts in flight.patterns.values() for text in texts]


def _flight_files(season: SeasonFile) -> list[Path]:
    files = []
    for pattern in _patterns(season):
        with suppress(InputError):  # It is reported with its flight.
            files += season.files([pattern])
    return files


def own_record(target: Path, season: SeasonFile, overwrite: bool) -> dict[str, Any] | None:
    """The run record, if this season wrote the file. Any other file, even another trial's, is refused."""
    if not target.exists():
        return None
    run = _record(target)
    if not set(run.get("season", {}).get("origin", [])).isdisjoint(_origin(target, season)):
        return run
    if not overwrite:
        raise OutputError(
            f"{target}: already exists, and is not this season's result as it was written. "
            "Use another name, or --overwrite to replace it."
        )
    return None


def _record(target: Path) -> dict[str, Any]:
    """A flat table has no room for its record, which is therefore in the cache."""
    if target.suffix.lower() == ".gpkg":
        run = read_run(target) or {}
        # Predictions made from a season carry its record, but are a result of their own.
        return {} if any(entry["sensor"] == "features" for entry in run.get("inputs", [])) else run
    receipt = Cache(cache_folder(target)).get(_RECEIPT)
    if receipt is None or receipt.values["file"] != file_digest(target):
        return {}
    return receipt.values.get("run", {"season": receipt.values})  # Version 0.1 kept only that part.


def _origin(target: Path, season: SeasonFile) -> list[str]:
    """Marks of which any one shows the same season: its file, or its plots under one of its flights.

    Each is made from full paths and from relative ones, which hold when the whole project is moved.
    """
    folder = target.resolve().parent

    def spellings(file: object) -> list[str]:
        if not isinstance(file, Path):
            return ["", ""]
        full = file.resolve()
        relative = Path(os.path.relpath(full, folder)) if full.anchor == folder.anchor else full
        return [full.as_posix(), relative.as_posix()]

    files = {*_flight_files(season), *(season.folder / pattern for pattern in _patterns(season))}
    marks: list[tuple[object, ...]] = [(season.plots, season.settings.layer, file) for file in files]
    marks += [(season.path, None, None)] if season.path else []
    return sorted(
        digest(one, layer, other)
        for first, layer, second in marks
        for one, other in zip(spellings(first), spellings(second), strict=True)
    )


class SideFiles:
    """The figure and the tables that a run writes beside its result, as paths by their kind.

    Only a file that this season last wrote as that kind is replaced unasked.
    """

    def __init__(
        self, paths: Mapping[str, PathLike | None], taken: Sequence[object], cache: Cache, overwrite: bool
    ) -> None:
        self._paths, self._cache = {kind: user_path(p) for kind, p in paths.items() if p}, cache
        for kind in paths:
            written = cache.get(_receipt(kind))  # Also if it is not wanted today, or it would be forgotten.
            if file := self._paths.get(kind):
                own = written is not None and file.is_file() and written.values["file"] == file_digest(file)
                suffixes = FIGURE_SUFFIXES if kind == "figure" else TABLE_SUFFIXES
                check_output(file, overwrite=overwrite or own, inputs=taken, suffixes=suffixes)

    def save(self, result: Season) -> None:
        """Write those that the result can give."""
        for kind, file in self._paths.items():
            if kind == "wide":
                write_table(result.wide(), file)
            elif "traits" not in result.layers:
                continue
            elif kind == "traits":
                write_table(pd.DataFrame(result.traits.drop(columns="geometry")), file)
            else:
                save_figure(result.figure(), file)
            self._cache.update(_receipt(kind), {"file": file_digest(file)})


def _receipt(kind: str) -> str:
    return digest(f"the {kind} as last drawn")


def check_distinct(outputs: Iterable[PathLike | None]) -> None:
    """Refuse one name for two outputs."""
    files = [user_path(path).resolve() for path in outputs if path]
    if twice := [file for file in files if files.count(file) > 1]:
        raise OutputError(f"{twice[0]}: is named for two outputs. Give each a name of its own.")


def save_season(result: Season, target: Path, season: SeasonFile, cache: Cache, overwrite: bool) -> None:
    """Write the result so that the next run knows it. An update keeps what the user added."""
    # Checked anew, since a run may have taken hours.
    update = own_record(target, season, overwrite) is not None
    result.run["season"]["origin"] = _origin(target, season)
    is_geopackage = target.suffix.lower() == ".gpkg"
    if is_geopackage:
        result.run["season"]["fields"] = written_columns(result)
    content, receipt = _content(result), cache.get(_RECEIPT)
    if update and receipt and receipt.values.get("state") == digest(content, file_stamp(target)):
        return
    record = {}
    if is_geopackage:
        write_geopackage(result, target, keep_user_layers=update)
    else:
        write_table(result.flat(), target)
        record = {"run": json_values(result.run), "file": file_digest(target)}
    cache.update(_RECEIPT, record | {"state": digest(content, file_stamp(target))})


def _content(result: Season) -> str:
    """A mark of all that is written, by which a file that would not change is left alone."""
    frames = (result.table, *result.layers.values())
    kinds = [list(frame.dtypes.astype(str).items()) for frame in frames]
    rows = [hashlib.sha256(hash_pandas_object(frame).to_numpy()).hexdigest() for frame in frames]
    return digest(kinds, rows, list(result.layers), result.columns, result.run, result.table.crs.to_wkt())
