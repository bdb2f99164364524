"""The settings of an extraction. The same names serve in Python, `--config` and season files."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from uavlai.errors import InputError
from uavlai.files import user_path
from uavlai.installed import settings_by_prefix
from uavlai.presets import RECIPES, Recipe


@dataclass(frozen=True)
class Setting:
    """Declare a setting of a sensor.

    It becomes a keyword of `extract`, a key in `--config` and season files, and `--set NAME=VALUE`.

    Parameters
    ----------
    default : object
        The value when none is given. None leaves the choice to the data. True or False makes the setting a
        switch, and a number makes it take numbers.
    help : str
        What it means, with its unit.
    within : tuple of float, optional
        The least and greatest number allowed.
    choices : tuple of str, optional
        The words allowed, in lower case.
    parse : callable, optional
        Turns any other value that a user gave into a JSON value, or raises InputError. With `within`,
        `int` asks for a whole number.
    changes : {"meaning", "columns", "values", "nothing"}
        What another value does. "meaning": it redefines columns, so `predict` refuses a model that was
        trained with another value. "columns": it adds columns. "values": it changes numbers but not
        their meaning, as a calibration does. "nothing": it changes only speed or memory.
    per_flight : bool
        Whether it may differ between the flights of a season.
    is_file : bool
        Whether a text value is a path. It is then relative to the file that names it.
    metavar : str
        For our own sensors, gives the setting an option of its own, with this placeholder in the help.
    option : mapping
        Further keywords of that `click.option`, such as `multiple`.

    Examples
    --------
    >>> from uavlai import Setting
    >>> Setting(0.95, "Emissivity of the leaves.", within=(0.5, 1)).checked("emissivity", "0.98")
    0.98
    """

    default: Any = None
    help: str = ""
    within: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    parse: Callable[[Any], Any] = str
    changes: Literal["meaning", "columns", "values", "nothing"] = "meaning"
    per_flight: bool = False
    is_file: bool = False
    metavar: str = ""
    option: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def checked(self, name: str, value: Any) -> Any:
        """The value as it is stored. One that is not allowed raises InputError.

        Parameters
        ----------
        name : str
            The setting's name, for the message.
        value : object
            What the user gave.

        Returns
        -------
        object
            A number, a word in lower case, or what `parse` makes of it.
        """
        kind = type(self.default) if self.parse is str else self.parse
        if choices := ("true", "false") if kind is bool else self.choices:
            choice = str(value).strip().lower()
            if choice not in choices:
                raise InputError(f"Setting {name} is {value!r}. Use one of: {', '.join(choices)}.")
            return choice == "true" if kind is bool else choice
        if self.within or kind in (int, float):
            (least, most), number = self.within or (-math.inf, math.inf), as_number(value)
            whole = kind is int and (self.parse is int or not self.within)
            if not least <= number <= most or (whole and not number.is_integer()):
                wanted = "whole " * whole + "number" + f" from {least} to {most}" * bool(self.within)
                raise InputError(f"Setting {name} is {value!r}. Use a {wanted}.")
            return int(number) if whole else number
        return self.parse(value)


GENERAL = {
    "preset": Setting(
        "default", "'published' follows the paper to the letter.", choices=tuple(RECIPES), metavar="NAME"
    ),
    "id": Setting(
        None, "The column that names the plots. Default: found by name.", changes="values", metavar="COLUMN"
    ),
    "layer": Setting(
        None, "The layer of plots, where the file has several.", changes="values", metavar="NAME"
    ),
    "buffer": Setting(0.0, "Grow the plots, or shrink them if negative.", (-100, 100), metavar="METRES"),
    "crs": Setting(
        None,
        "The CRS of inputs that state none, such as EPSG:32616.",
        changes="values",
        per_flight=True,
        metavar="CRS",
    ),
    "workers": Setting(
        None, "Threads. Default: the cores, up to 8.", (1, 1024), parse=int, changes="nothing", metavar="N"
    ),
}


def declared(*, with_plugins: bool = False) -> dict[str, Setting]:
    """The general settings and those of the sensors, by name."""
    by_sensor = settings_by_prefix(with_plugins=with_plugins).values()
    return GENERAL | {name: setting for own in by_sensor for name, setting in own.items()}


def _declaring(names: Iterable[str]) -> dict[str, Setting]:
    """Other packages are imported only for a name that is not ours."""
    ours = declared()
    return ours if set(names) <= set(ours) else declared(with_plugins=True)


class Settings:
    """The settings of an extraction, as attributes. None leaves a value to the data or the preset.

    Parameters
    ----------
    preset : {"default", "published"}
        "published" follows the potato paper to the letter, for comparison.
    id : str, optional
        The column that names the plots. By default it is found by its name.
    layer : str, optional
        The layer of plots, where their file has several.
    buffer : float
        Metres by which to grow the plots; negative shrinks them.
    crs : str, optional
        The CRS of inputs that state none.
    workers : int, optional
        The number of threads.
    **values
        These and the sensors' own settings, in any letter case. `Settings.describe()` lists them all.

    Examples
    --------
    >>> from uavlai import Settings
    >>> settings = Settings(buffer=-0.2, rgb_mask="Otsu")
    >>> settings.buffer, settings.rgb_mask, settings.extinction
    (-0.2, 'otsu', 0.5)
    """

    __slots__ = ("_values",)

    def __init__(self, /, **values: Any) -> None:
        named = {key.strip().lower().replace("-", "_"): value for key, value in values.items()}
        known = _declaring(named)
        self._values = {name: setting.default for name, setting in declared().items()}
        for name, value in named.items():
            if name not in known:
                close = get_close_matches(name, known, n=1)
                hint = f"Did you mean '{close[0]}'?" if close else f"The settings are: {', '.join(known)}."
                raise InputError(f"Unknown setting '{name}'. {hint}")
            self._values[name] = known[name].default if value is None else known[name].checked(name, value)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_"):
            if name in self._values:
                return self._values[name]
            if setting := _declaring([name]).get(name):
                return setting.default
        raise AttributeError(f"There is no setting '{name}'.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and self._values == other._values

    def __hash__(self) -> int:
        return hash(frozenset(self._values))

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{name}={value!r}' for name, value in self._values.items())})"

    @staticmethod
    def describe() -> dict[str, str]:
        """What each setting means, those of sensors from other packages included.

        Returns
        -------
        dict of str
            A sentence for each setting, by name.

        Examples
        --------
        >>> from uavlai import Settings
        >>> Settings.describe()["buffer"]
        'Grow the plots, or shrink them if negative.'
        """
        return {name: setting.help for name, setting in declared(with_plugins=True).items()}

    @classmethod
    def recorded(cls, values: Mapping[str, Any]) -> Settings:
        """The settings in a run's record, without those of sensors that are not installed.

        Parameters
        ----------
        values : mapping
            A result's `run["settings"]`.

        Returns
        -------
        Settings
            They can be given to `extract` as `config`.
        """
        known = _declaring(values)
        return cls(**{name: value for name, value in values.items() if name in known})

    @property
    def recipe(self) -> Recipe:
        """The named choices that the preset stands for."""
        return RECIPES[self.preset]

    def as_dict(self) -> dict[str, Any]:
        """The values by name."""
        return dict(self._values)

    def changed(self, /, **values: Any) -> Settings:
        """A copy with some other values.

        Parameters
        ----------
        **values
            Any settings by name. None restores the default.

        Returns
        -------
        Settings
            The copy.
        """
        return Settings(**self._values | values)

    def files(self) -> dict[str, str]:
        """The paths that settings name."""
        known = _declaring(self._values)
        return {name: v for name, v in self._values.items() if known[name].is_file and isinstance(v, str)}

    def anchored(self, folder: Path) -> Settings:
        """A copy whose relative paths start from this folder, so that the run's record holds anywhere.

        Parameters
        ----------
        folder : Path
            Where relative paths start.

        Returns
        -------
        Settings
            The copy, in which every path is absolute.
        """
        full = {name: (folder / user_path(path)).absolute() for name, path in self.files().items()}
        return self.changed(**{name: str(path) for name, path in full.items()})

    def affecting(self, prefix: str, *, meaning_only: bool = False) -> dict[str, Any]:
        """The settings that can change the columns with this prefix, or only those that redefine them.

        Parameters
        ----------
        prefix : str
            The start of a sensor's column names, such as "rgb".
        meaning_only : bool
            Whether to leave out those that only say how to read the files.

        Returns
        -------
        dict
            The values by name.
        """
        ours = settings_by_prefix(with_plugins=False)
        own = (ours if prefix in ours else settings_by_prefix(with_plugins=True)).get(prefix, {})
        wanted = ("meaning",) if meaning_only else ("meaning", "values")
        return {
            name: getattr(self, name)
            for name, setting in {**GENERAL, **own}.items()
            if setting.changes in wanted or (setting.changes == "columns" and getattr(self, name))
        }


def as_number(value: Any) -> float:
    """A user's value as a number, or NaN if it is none."""
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
