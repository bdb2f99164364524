"""Read a season file: the plots, the settings and a list of dated flights. See docs/season.md."""

import datetime
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from uavlai.errors import InputError
from uavlai.files import PathLike, user_path
from uavlai.installed import BUILT_IN, map_sensors
from uavlai.readers.config import read_toml
from uavlai.readers.patterns import matching_files, required_files
from uavlai.readers.tables.dates import parse_dates
from uavlai.settings import Settings, as_number, declared

FORMAT_VERSION = 1
MOST_FLIGHTS = 1000

_TOP_KEYS = ["version", "plots", "dtm", "truth", "sown", "align", "settings", "traits", "flights"]
_TRAIT_KEYS = ["columns", "models", "radiation", "cover", "biomass", "closure", "senescence"]
_TRAIT_KEYS += ["temperature", "base_temperature", "max_temperature"]
_SYNONYMS = {
    "flight": "flights",
    "setting": "settings",
    "model": "models",
    "column": "columns",
    "rasters": "raster",
    "indices": "index",
    "hsi": "cube",
    "lidar": "las",
    "laz": "las",
    "temperatures": "temperature",
    "sowing": "sown",
    "planted": "sown",
}


@dataclass(frozen=True)
class Flight:
    """`patterns` holds each sensor's paths as typed; `shift` is the user's (east, north) in metres."""

    date: pd.Timestamp
    patterns: dict[str, list[str]]
    settings: Settings
    shift: tuple[float, float] | None = None

    @property
    def day(self) -> str:
        return self.date.date().isoformat()


@dataclass(frozen=True)
class SeasonFile:
    """Flights are in order of date. `traits` holds keywords of `season_traits`."""

    path: Path | None
    folder: Path
    plots: Any
    settings: Settings
    flights: list[Flight]
    dtm: Path | None = None
    truth: Any = None
    sown: pd.Timestamp | None = None
    align: bool = True
    models: list[Path] = field(default_factory=list)
    traits: dict[str, Any] = field(default_factory=dict)

    def files(self, patterns: Iterable[str]) -> list[Path]:
        """The files that a sensor's paths and patterns stand for."""
        found = [file for pattern in patterns for file in required_files(self.folder, pattern)]
        return list({file.resolve(): file for file in found}.values())


def read_season(source: PathLike | Mapping[str, Any], sensors: Sequence[str]) -> SeasonFile:
    """Read a season file, or a dict of the same keys whose paths start from the working folder.

    Flights' files are not looked for here, since a missing one must not stop the other flights.
    """
    season, mistakes = read_sound_parts(source, sensors)
    if mistakes:
        raise InputError("\n".join(mistakes))
    return season


def read_sound_parts(
    source: PathLike | Mapping[str, Any], sensors: Sequence[str]
) -> tuple[SeasonFile, list[str]]:
    """Whatever can be understood of a season file, and every mistake in it."""
    path = None if isinstance(source, Mapping) else user_path(source).absolute()
    content = source if isinstance(source, Mapping) else read_toml(source)
    folder, where = (path.parent, source) if path else (Path.cwd(), "The season")
    version = next((value for key, value in content.items() if _name(key) == "version"), FORMAT_VERSION)
    if str(version) not in (str(FORMAT_VERSION), f"{FORMAT_VERSION}.0"):
        raise InputError(
            f"{where}: has version {version!r}; this uavlai reads {FORMAT_VERSION}. Upgrade uavlai."
        )

    mistakes: list[str] = []
    names = list(declared(with_plugins=True))
    top = _section(content, [*_TOP_KEYS, *names], "at the top of the file", mistakes)
    for required, example in (
        ("plots", 'plots = "plots.gpkg" at the top'),
        ("flights", "a [[flights]] table"),
    ):
        if required not in top:
            mistakes.append(f"names no {required}. Add {example}; `uavlai season --template` shows how.")
    values = _section(top.get("settings", {}), names, "under [settings]", mistakes)
    above = {name: top[name] for name in names if name in top}
    twice = [name for name in values if name in above]
    mistakes += [f"{name} is given both at the top and under [settings]. Remove one." for name in twice]
    settings = _settings(Settings(), values | above, folder, mistakes)

    parts = top | _section(top.get("traits", {}), _TRAIT_KEYS, "under [traits]", mistakes)
    readers: dict[str, Callable[[Any, str], Any]] = {
        **dict.fromkeys(("plots", "truth", "radiation", "temperature"), partial(_path_or_table, folder)),
        **dict.fromkeys(("cover", "biomass"), _text),
        **dict.fromkeys(("closure", "senescence"), _fraction),
        **dict.fromkeys(("base_temperature", "max_temperature"), _degrees),
        "dtm": partial(_path, folder),
        "align": _yes,
        "columns": _texts,
        "models": lambda value, key: [_path(folder, text, key) for text in _texts(value, key)],
        "flights": lambda value, key: _flights(value, sensors, settings, folder, mistakes),
        "sown": lambda value, key: _sown(value, top.get("flights")),
    }
    read: dict[str, Any] = {"plots": None, "flights": []}
    for key in (key for key in readers if key in parts):
        with noting(mistakes):
            read[key] = readers[key](parts[key], key)
    traits = {key: read.pop(key) for key in _TRAIT_KEYS if key in read and key != "models"}
    season = SeasonFile(path=path, folder=folder, settings=settings, traits=traits, **read)
    return season, [f"{where}: {mistake}" for mistake in dict.fromkeys(mistakes)]


@contextmanager
def noting(problems: list[str], start: str = "") -> Iterator[None]:
    """Note bad input and go on, so that the user hears of all problems. `start` leads the message."""
    try:
        yield
    except InputError as error:
        problems.append(f"{start}{error}")


def _flights(
    entries: Any, sensors: Sequence[str], settings: Settings, folder: Path, mistakes: list[str]
) -> list[Flight]:
    if not 0 < len(entries := _listed(entries)) <= MOST_FLIGHTS:
        raise InputError(f"lists {len(entries):,} flights. List from 1 to {MOST_FLIGHTS:,}.")
    # Only how a file is read may differ between flights. Any other setting would make dates incomparable.
    per_flight = [name for name, setting in declared(with_plugins=True).items() if setting.per_flight]
    known = ["date", *sensors, "raster", "shift", *per_flight]
    tables = [_section(entry, known, f"in flight {rank}", mistakes) for rank, entry in enumerate(entries, 1)]
    dates = _dates([table.get("date") for table in tables], "the flights' dates")

    flights: dict[pd.Timestamp, Flight] = {}
    for rank, (date, table) in enumerate(zip(dates, tables, strict=True), 1):
        with noting(mistakes):
            if pd.isna(date):
                raise InputError(f"flight {rank} needs a date. Add a line such as date = 2025-06-30.")
            if date in flights:
                raise InputError(
                    f"two flights are dated {date:%Y-%m-%d}. Correct the date, or list all that day's files "
                    "in one [[flights]] table."
                )
            files = {name: table.get(name, []) for name in sensors} | map_sensors(table.get("raster"))
            patterns = {
                name: [_path_text(text, name) for text in texts]
                for name, own in files.items()
                if (texts := _texts(own, f"{name} in flight {rank}"))
            }
            if not patterns:
                raise InputError(f"flight {rank} names no files. Add at least one of: {', '.join(sensors)}.")
            own = {name: table[name] for name in per_flight if name in table}
            shift = _shift(table["shift"]) if "shift" in table else None
            flights[date] = Flight(date, patterns, _settings(settings, own, folder, mistakes), shift)
    return [flights[date] for date in sorted(flights)]


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _dates(values: Iterable[Any], where: str) -> pd.Series:
    """They are read together, since one such as 20/7 shows the order of day and month for all."""
    typed = [value if isinstance(value, str | int | datetime.date) else None for value in values]
    return parse_dates(pd.Series(typed, dtype=object), where)


def _sown(value: Any, entries: Any) -> pd.Timestamp:
    """The flights' dates show the order of day and month."""
    tables = [entry for entry in _listed(entries) if isinstance(entry, Mapping)]
    flown = [date for table in tables for key, date in table.items() if _name(key) == "date"]
    dates = _dates([value, *flown], "sown")
    sown, last = dates.iloc[0], dates.iloc[1:].max()
    if pd.isna(sown):
        raise InputError(f"sown is {value!r}. Give the day of sowing, such as sown = 2025-05-01.")
    if sown > last:
        raise InputError(f"sown is {sown:%Y-%m-%d}, after the last flight. Correct the date.")
    return sown


def _name(key: object) -> str:
    return re.sub(r"[\s-]+", "_", str(key).strip().lower())


def _section(table: Any, known: Sequence[str], where: str, mistakes: list[str]) -> dict[str, Any]:
    """A table's values under our spelling of its keys. Empty text counts as not given."""
    if not isinstance(table, Mapping):
        mistakes.append(
            f"expected `key = value` lines {where}, not {table!r}. See `uavlai season --template`."
        )
        return {}
    spellings = {other: name for other, name in _SYNONYMS.items() if name in known}
    spellings |= {_name(name): name for name in known}
    values: dict[str, Any] = {}
    for key, value in table.items():
        if (name := spellings.get(_name(key))) is None:
            mistakes.append(f"unknown key '{key}' {where}. {_hint(_name(key), spellings, known)}")
        elif name == "flights" and isinstance(values.get(name), list) and isinstance(value, list):
            values[name] = values[name] + value
        elif name in values:
            mistakes.append(f"{name} is given twice {where}. Remove one.")
        elif not (value is None or (isinstance(value, str) and not value.strip())):
            values[name] = value
    return values


def _hint(name: str, spellings: Mapping[str, str], keys: Sequence[str]) -> str:
    if name in _TOP_KEYS:
        return "It holds for the whole season: move it above the first [heading]."
    if name in declared(with_plugins=True):
        return "It holds for all flights: move it under [settings]."
    if name in _TRAIT_KEYS:
        return "Move it under [traits]."
    if name in ("date", "raster", *BUILT_IN):
        return "Put a line [[flights]] above each flight."
    if close := get_close_matches(name, spellings, n=1):
        return f"Did you mean '{spellings[close[0]]}'?"
    return f"The keys here are: {', '.join(keys)}."


def _settings(settings: Settings, values: dict[str, Any], folder: Path, mistakes: list[str]) -> Settings:
    for name, value in values.items():
        with noting(mistakes):
            settings = settings.changed(**{name: value})
            if name in settings.files():
                settings = settings.changed(**{name: str(_path(folder, value, name))})
    return settings


def _yes(value: Any, key: str) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise InputError(f"{key} is {value!r}. Write {key} = true or {key} = false.")
    return word in ("true", "yes", "1")


def _fraction(value: Any, key: str) -> float:
    if not re.fullmatch(r"0?\.\d*[1-9]0*", str(value).strip()):
        raise InputError(f"{key} is {value!r}. Give a fraction between 0 and 1, such as 0.8.")
    return float(value)


def _degrees(value: Any, key: str) -> float:
    if math.isnan(number := as_number(value)):
        raise InputError(f"{key} is {value!r}. Give a number of °C, such as {key} = 10.")
    return number


def _shift(value: Any) -> tuple[float, float]:
    pair = value if isinstance(value, list | tuple) and len(value) == 2 else [None]
    if not all(isinstance(metres, int | float) and abs(metres) <= 1000 for metres in pair):
        raise InputError(f"shift is {value!r}. Give metres east and north, such as shift = [0.3, -0.1].")
    return float(value[0]), float(value[1])


def _texts(value: Any, key: str) -> list[str]:
    items = _listed(value)
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise InputError(f"{key} is {value!r}. Give text in quotes, or a list of such texts in brackets.")
    return [str(item) for item in items if str(item).strip()]


def _text(value: Any, key: str) -> str:
    texts = _texts(value, key)
    if len(texts) != 1:
        raise InputError(f"{key} is a list of {len(texts)}. Give one.")
    return texts[0]


def _path_text(text: str, key: str) -> str:
    # Between double quotes, TOML turns the \r of "june\rgb.tif" into a control character.
    if re.search(r"[\x00-\x1f]", text):
        raise InputError(f"{key} is {text!r}, where a backslash was read as an escape. Write paths with /.")
    return os.path.expanduser(text.strip().replace("\\", "/"))  # noqa: PTH111 (Path's raises on ~unknown)


def _path(folder: Path, value: Any, key: str) -> Path:
    text = _path_text(_text(value, key), key)
    matches = matching_files(folder, text)
    if len(matches) > 1:
        raise InputError(f"{key} = '{text}' matches {len(matches)} files. Name one.")
    return matches[0] if matches else folder / text


def _path_or_table(folder: Path, value: Any, key: str) -> Any:
    return value if isinstance(value, pd.DataFrame) else _path(folder, value, key)
