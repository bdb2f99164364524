"""Write simulated flights to try the toolkit on: one set for each worked route of the manual."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from uavlai.errors import InputError, OutputError
from uavlai.files import PathLike, check_output, staged, user_path
from uavlai.simulation import breeding, write_season
from uavlai.simulation.season import DATES
from uavlai.simulation.whole_field import write_whole_field

SEASON_FILE, FLIGHTS, TRUTH = "season.toml", "simulated", "simulated/lai.csv"
# What the demo command goes on to write beside them.
RESULTS = ("season.gpkg", "lai.uavlai", "predictions.gpkg", "report.html", "trial.gpkg", "figures")

_LAI_SEASON = f"""# The uavlai demo. These flights and LAI readings are simulated.
# For your own trial, start from `uavlai season --template`.
version = 1
plots = "{FLIGHTS}/plots.geojson"
truth = "{TRUTH}"
"""
_BREEDING_SEASON = f"""# The uavlai demo of a breeding trial. These flights are simulated.
version = 1
plots = "plots.gpkg"
sown = {breeding.SOWN}
dtm = "{FLIGHTS}/bare-soil/dtm.tif"
"""
_FIELD_CONTENTS = f"""The uavlai demo of a field map. This flight and its LAI readings are simulated.

{FLIGHTS}/reflectance.tif    Five bands of a multispectral camera
{FLIGHTS}/boundary.geojson   The edge of the crop
{FLIGHTS}/samples.geojson    Squares in which LAI was read
{FLIGHTS}/lai.csv            Those readings
"""


class _Route(NamedTuple):
    """`listing` names the file that lists the others. The first line of its `text` marks a folder as ours."""

    listing: str
    text: str
    write: Callable[..., object]


def _flights(days: tuple[str, ...], **files: str) -> str:
    """The flights' tables of a season file."""
    return "".join(
        f"\n[[flights]]\ndate = {day}\n"
        + "".join(f'{sensor} = "{FLIGHTS}/{day}/{name}"\n' for sensor, name in files.items())
        for day in days
    )


_ROUTES = {
    "breeding": _Route(
        SEASON_FILE,
        _BREEDING_SEASON + _flights(breeding.DATES, rgb="rgb.tif", dsm="dsm.tif"),
        breeding.write_breeding_trial,
    ),
    "field": _Route("README.txt", _FIELD_CONTENTS, write_whole_field),
    "lai": _Route(
        SEASON_FILE,
        _LAI_SEASON + _flights(DATES, rgb="rgb.tif", cube="hsi.tif", las="lidar.las"),
        write_season,
    ),
}


def demo(
    folder: PathLike = "uavlai-demo",
    *,
    route: str = "lai",
    overwrite: bool = False,
    progress: Callable[[str, float], None] | None = None,
) -> Path:
    """Write the simulated files for one of the manual's worked routes.

    Parameters
    ----------
    folder : path
        Where to write them.
    route : {"lai", "breeding", "field"}
        Five flights with three sensors over 32 plots, with LAI readings; four flights with an RGB camera
        over 24 genotypes, with a field book; or one multispectral flight over a field without plots.
    overwrite : bool
        Whether an earlier demo of this route may be replaced. Nothing else in the folder ever is.
    progress : callable, optional
        Called as `progress(stage, fraction)`.

    Returns
    -------
    Path
        The file that lists the others: the season file, for `season`, or the field's README.txt.

    Examples
    --------
    >>> import uavlai
    >>> uavlai.demo("potatoes", route="field").name
    'README.txt'
    """
    if route not in _ROUTES:
        raise InputError(f"There is no route {route!r}. Choose one of: {', '.join(_ROUTES)}.")
    listing, text, write = _ROUTES[route]
    file = user_path(folder) / listing
    _check_folder(file, text.splitlines()[0], overwrite)
    # The listing comes first, since it marks even an interrupted demo as ours to replace.
    with staged(file) as draft:
        draft.write_text(text, encoding="utf-8")
    write(file.parent / FLIGHTS, progress=progress)
    return file


def _check_folder(file: Path, heading: str, overwrite: bool) -> None:
    folder = file.parent
    check_output(file, overwrite=True)
    if file.exists() and file.read_bytes().startswith(heading.encode()):
        if not overwrite:
            raise OutputError(
                f"{folder}: already holds a demo. Use another folder, or --overwrite to redo it."
            )
        return
    names = (file.name, FLIGHTS, *RESULTS)
    if taken := [name for name in names if (folder / name).exists() or (folder / name).is_symlink()]:
        raise OutputError(
            f"{folder}: holds {', '.join(taken)}, which the demo would replace. Use another folder."
        )
