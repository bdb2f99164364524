"""Write a simulated season to try the toolkit on."""

from collections.abc import Callable
from pathlib import Path

from uavlai.errors import OutputError
from uavlai.files import PathLike, check_output, staged, user_path
from uavlai.simulation import write_season
from uavlai.simulation.season import DATES

SEASON_FILE, FLIGHTS, TRUTH = "season.toml", "simulated", "simulated/lai.csv"
# What the demo command goes on to write beside them.
RESULTS = ("season.gpkg", "lai.uavlai", "predictions.gpkg", "report.html", "trial.gpkg", "figures")

_HEADING = "# The uavlai demo. These flights and LAI readings are simulated."
_SEASON = f"""{_HEADING}
# For your own trial, start from `uavlai season --template`.
version = 1
plots = "{FLIGHTS}/plots.geojson"
truth = "{TRUTH}"
"""
_FLIGHT = """
[[flights]]
date = {day}
rgb = "{folder}/{day}/rgb.tif"
cube = "{folder}/{day}/hsi.tif"
las = "{folder}/{day}/lidar.las"
"""


def demo(
    folder: PathLike = "uavlai-demo",
    *,
    overwrite: bool = False,
    progress: Callable[[str, float], None] | None = None,
) -> Path:
    """Write five simulated flights over 32 plots, with LAI readings.

    Parameters
    ----------
    folder : path
        Where to write them.
    overwrite : bool
        Whether an earlier demo may be replaced. Nothing else in the folder ever is.
    progress : callable, optional
        Called as `progress(stage, fraction)`.

    Returns
    -------
    Path
        The season file, for `season`.

    Examples
    --------
    >>> import uavlai
    >>> uavlai.demo("trial").name
    'season.toml'
    """
    file = user_path(folder) / SEASON_FILE
    _check_folder(file, overwrite)
    # The season file comes first, since it marks even an interrupted demo as ours to replace.
    with staged(file) as draft:
        flights = "".join(_FLIGHT.format(folder=FLIGHTS, day=day) for day in DATES)
        draft.write_text(_SEASON + flights, encoding="utf-8")
    write_season(file.parent / FLIGHTS, progress=progress)
    return file


def _check_folder(file: Path, overwrite: bool) -> None:
    folder = file.parent
    check_output(file, overwrite=True)
    if file.exists() and file.read_bytes().startswith(_HEADING.encode()):
        if not overwrite:
            raise OutputError(
                f"{folder}: already holds a demo. Use another folder, or --overwrite to redo it."
            )
        return
    names = (SEASON_FILE, FLIGHTS, *RESULTS)
    if taken := [name for name in names if (folder / name).exists() or (folder / name).is_symlink()]:
        raise OutputError(
            f"{folder}: holds {', '.join(taken)}, which the demo would replace. Use another folder."
        )
