"""The options that several commands share, and the check of the files that they name."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce, wraps
from typing import Any

import click

from uavlai.files import check_output
from uavlai.settings import Setting, Settings, declared


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """One decorator for several options, which the help lists in this order."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def output_option(text: str, default: str | None = None, metavar: str = "FILE") -> Callable[[Any], Any]:
    return click.option("-o", "--output", metavar=metavar, default=default, show_default=True, help=text)


overwrite_option = click.option("--overwrite", is_flag=True, help="Replace earlier output.")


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


features_option = click.option(
    "--features",
    metavar="PATTERN,...",
    multiple=True,
    help="Predictors: names, wildcards ('lidar_*'), 'bands' or wavelengths (400-900). "
    "Default: every sensor's features and the bands.",
)
id_option = click.option("--id", metavar="COLUMN", help="The column that names the plots.")
tolerance_option = click.option(
    "--tolerance",
    "tolerance_days",
    type=float,
    metavar="DAYS",
    help="How far a measurement may be from its flight.  [default: 3]",
)
# Those of train, compare and bands.
training_options = together(
    click.argument("table"),
    click.option("--truth", metavar="FILE", help="Ground measurements by plot and date, if not in TABLE."),
    click.option(
        "--group",
        metavar="COLUMN",
        help="Hold out whole values of this, such as date or year. Default: plots, or genotypes.",
    ),
    id_option,
    tolerance_option,
    click.option(
        "--preset",
        type=click.Choice(["default", "published"], case_sensitive=False),
        help="published: validate as the paper did.",
    ),
    click.option(
        "--seed", type=click.IntRange(0, 2**31), default=0, metavar="N", help="For folds and trees."
    ),
    click.option("--json", "json_path", metavar="FILE", help="Also write the results as JSON."),
    overwrite_option,
)
# Those of train and compare, which model one trait.
model_options = together(
    click.option("--target", required=True, metavar="COLUMN", help="The trait to predict, such as lai."),
    features_option,
    click.option(
        "--model",
        default="auto",
        show_default=True,
        type=click.Choice(
            ["auto", "svr", "rfr", "hgbr", "plsr", "gpr", "ridge", "fusion"], case_sensitive=False
        ),
        help="auto blends Gaussian processes, ridge and trees. fusion is the potato study's best model.",
    ),
    click.option("--until", metavar="YYYY-MM-DD", help="Use only the flights up to this date."),
)


def named_files(value: Any) -> Iterator[object]:
    """Every value among these options, those of repeated ones included. Any may be an input's path."""
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from named_files(inner)
    else:
        yield value


def check_outputs(options: dict[str, Any], overwrite: bool, *outputs: tuple[Any, Sequence[str]]) -> None:
    """Refuse, before any work, each (path or None, allowed endings) that could not be written."""
    paths = [
        check_output(path, overwrite=overwrite, inputs=named_files(options), suffixes=endings)
        for path, endings in outputs
        if path
    ]
    if len({path.resolve() for path in paths}) < len(paths):
        raise click.UsageError("Two outputs have the same name. Give each its own.")
