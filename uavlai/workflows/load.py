"""Open a saved result."""

from uavlai.files import PathLike
from uavlai.readers.result import read_result
from uavlai.workflows.features import Features
from uavlai.workflows.season.result import Season
from uavlai.workflows.trial.result import Trial


def load(path: PathLike) -> Features:
    """Open a result that was saved as a GeoPackage.

    Parameters
    ----------
    path : path
        A GeoPackage from `extract`, `season`, `predict` or `trial`, of this or any earlier release.

    Returns
    -------
    Features
        A season's result comes back as a `Season`, and a trial's analysis as a `Trial`.

    Examples
    --------
    >>> import uavlai
    >>> saved = uavlai.extract("sample_data/plots.geojson", rgb="sample_data/rgb.tif").save("rgb.gpkg")
    >>> len(uavlai.load(saved).table)
    32
    """
    result = read_result(path)
    kind = Trial if "trial" in result.run else Season if "season" in result.run else Features
    return kind(**vars(result))
