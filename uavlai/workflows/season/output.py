"""Update a season's own result in place, and no other file."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from uavlai.errors import InputError, OutputError
from uavlai.files import PathLike, check_output
from uavlai.outputs.figures.files import FIGURE_SUFFIXES, save_figure
from uavlai.outputs.geopackage.write import write_geopackage
from uavlai.outputs.tables import json_values, write_table
from uavlai.readers.result import read_run
from uavlai.readers.season import SeasonFile
from uavlai.workflows.season.cache import Cache, cache_folder, digest, file_digest
from uavlai.workflows.season.flights import Delivery
from uavlai.workflows.season.result import Season

_RECEIPT = digest("the flat table as last written")
_DRAWN = digest("the figure as last drawn")


def named_files(season: SeasonFile) -> list[Path]:
    """Every file that the season names and that can be found."""
    named = [
        season.path,
        season.plots,
        season.dtm,
        season.truth,
        season.traits.get("radiation"),
        *season.models,
    ]
    listings = {path for flight in season.flights for path in flight.settings.files().values()}
    files = [path for path in named if isinstance(path, Path)]
    files += [Path(listing) for listing in listings if os.path.isfile(listing)]  # noqa: PTH113
    return files + _flight_files(season)


def _flight_files(season: SeasonFile) -> list[Path]:
    files = []
    for pattern in (
        text for flight in season.flights for texts in flight.patterns.values() for text in texts
    ):
        try:
            files += season.files([pattern])
        except InputError:
            continue  # Reported with its flight.
    return files


def check_own_result(target: Path, season: SeasonFile, overwrite: bool) -> bool:
    """Whether an earlier run of this season wrote the file. Any other, even another trial's, is refused."""
    if not target.exists():
        return False
    own = not set(_earlier(target).get("origin", [])).isdisjoint(_origin(target, season))
    if not (own or overwrite):
        raise OutputError(
            f"{target}: already exists, and is not this season's result as it was written. "
            "Use another name, or --overwrite to replace it."
        )
    return own


def _earlier(target: Path) -> dict[str, Any]:
    """The record of the season that wrote this file, if one did."""
    if target.suffix.lower() == ".gpkg":
        run = read_run(target) or {}
        # Predictions made from a season carry its record, but are a result of their own.
        derived = any(entry["sensor"] == "features" for entry in run.get("inputs", []))
        return {} if derived else run.get("season", {})
    receipt = Cache(cache_folder(target)).get(_RECEIPT)
    return receipt.values if receipt and receipt.values["file"] == file_digest(target) else {}


def _origin(target: Path, season: SeasonFile) -> list[str]:
    """Marks of which any one shows the same season: its file, or its plots under one of its flights.

    Each is made from full paths and from relative ones, which hold when the whole project is moved.
    """
    folder = target.resolve().parent

    def spelt(file: object, relative: bool) -> str:
        if not isinstance(file, Path):
            return ""
        full = file.resolve()
        return (
            Path(os.path.relpath(full, folder)) if relative and full.anchor == folder.anchor else full
        ).as_posix()

    marks: list[tuple[object, ...]] = [
        (season.plots, season.settings.layer, file) for file in _flight_files(season)
    ]
    marks += [(season.path, None, None)] if season.path else []
    return [
        digest(spelt(first, relative), layer, spelt(second, relative))
        for first, layer, second in marks
        for relative in (False, True)
    ]


def check_nothing_lost(target: Path, deliveries: Sequence[Delivery]) -> None:
    """Refuse an update that would drop the values of a listed flight whose files are gone."""
    files = _earlier(target).get("files", {})
    if lost := [
        f"{item.title}: {item.failure}"
        for item in deliveries
        if item.failure and item.title in files and (item.missing or not item.paths)
        if not any(Path(path).exists() for path in files[item.title])
    ]:
        remedy = (
            f"{target}: was left as it is, since it holds flights that must be measured again and whose "
            "files are missing. Put them back, or give up their values with --overwrite."
        )
        raise OutputError("\n".join([remedy, *lost]))


def check_figure(figure: PathLike | None, season: SeasonFile, cache: Cache, overwrite: bool) -> None:
    """Only the figure that this season last drew is replaced unasked."""
    drawn = cache.get(_DRAWN)  # Also without a figure, or it would be forgotten.
    if figure:
        file = Path(figure).expanduser()
        own = drawn is not None and file.is_file() and drawn.values["file"] == file_digest(file)
        check_output(figure, overwrite=overwrite or own, inputs=named_files(season), suffixes=FIGURE_SUFFIXES)


def save_curves(result: Season, figure: PathLike, cache: Cache) -> None:
    """Draw the growth curves so that the next run knows the file."""
    save_figure(result.figure(), figure)
    cache.update(_DRAWN, {"file": file_digest(Path(figure).expanduser())})


def save_season(result: Season, target: Path, season: SeasonFile, cache: Cache, overwrite: bool) -> None:
    """Write the result so that the next run knows it. An update keeps what the user added."""
    # Checked anew, since a run may have taken hours.
    update = check_own_result(target, season, overwrite)
    for scratch in target.resolve().parent.glob(".uavlai-*"):
        if (scratch / target.name).exists():  # The draft of a run that was killed while writing.
            shutil.rmtree(scratch, ignore_errors=True)
    result.run["season"]["origin"] = _origin(target, season)
    if target.suffix.lower() == ".gpkg":
        write_geopackage(result, target, keep_user_layers=update)
    else:
        write_table(result.flat(), target)
        cache.update(_RECEIPT, json_values(result.run["season"]) | {"file": file_digest(target)})
