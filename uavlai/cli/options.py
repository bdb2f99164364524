"""The inputs and settings that `extract` and `check` share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from uavlai.cli.output_options import together
from uavlai.settings import Setting, Settings, declared


def _pairs(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals and value):
            raise click.BadParameter(f"write {option.metavar}, not '{pair}'")
        values.setdefault(name, []).append(value)
    return values


def _setting(name: str, setting: Setting) -> Callable[[Any], Any]:
    """The value is checked later, with those from files."""
    metavar = f"[{'|'.join(setting.choices)}]" if setting.choices else setting.metavar
    return click.option(
        f"--{name.replace('_', '-')}",
        metavar=metavar,
        help=setting.help,
        callback=lambda context, option, value: None if value == () else value,
        **setting.option,
    )


def _files(flag: str, text: str) -> Callable[[Any], Any]:
    return click.option(flag, metavar="FILE", multiple=True, help=f"{text} Repeat for several files.")


_OPTIONS = together(
    click.option("--plots", metavar="FILE", help="Plot polygons: GeoJSON, Shapefile, GeoPackage or KML."),
    _files("--rgb", "RGB orthomosaic."),
    _files("--cube", "Hyperspectral or multispectral reflectance, in one file or one for each band."),
    _files("--las", "LAS or LAZ point cloud."),
    _files("--dsm", "Surface model from photogrammetry."),
    click.option("--dtm", metavar="FILE", help="Terrain from a bare-soil flight: a raster or a point cloud."),
    click.option(
        "--raster",
        metavar="NAME=FILE",
        multiple=True,
        callback=_pairs,
        help="Any one-band map, such as ndvi=ndvi.tif. Repeat for several maps or tiles.",
    ),
    click.option(
        "--sensor",
        "sensors",
        metavar="NAME=FILE",
        multiple=True,
        callback=_pairs,
        help="Input for a sensor from another package.",
    ),
    click.option("--date", metavar="YYYY-MM-DD", help="The day of the flight."),
    *(_setting(name, setting) for name, setting in declared().items() if setting.metavar),
    click.option(
        "--set",
        "named",
        metavar="NAME=VALUE",
        multiple=True,
        callback=_pairs,
        help="Any setting, such as extinction=0.6, or one of a sensor from another package.",
    ),
    click.option("--config", metavar="FILE.toml", help="Settings from a file. Options given here win."),
)


def extraction_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options whose names are the keywords of `uavlai.extract`."""

    @wraps(command)
    def with_settings(named: dict[str, list[str]], **options: Any) -> None:
        given = {name: values[-1] for name, values in named.items()}
        Settings(**given)  # Refuses any name that is not a setting.
        command(**options | given)

    return _OPTIONS(with_settings)
