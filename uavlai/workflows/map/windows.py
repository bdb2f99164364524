"""What a model predicts over a map: it sees moving windows, and its answers are interpolated to the cells."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from uavlai.columns import FLAGS
from uavlai.errors import InputError
from uavlai.installed import own_packages
from uavlai.methods.geometry.mixed_windows import mixed_windows
from uavlai.models.data.layout import SPECTRAL, wavelength_of
from uavlai.models.data.predictors import PREDICTION_ENDINGS
from uavlai.readers.tables.names import listed, loose
from uavlai.sensors.registry import find_sensor
from uavlai.workflows.features import Features
from uavlai.workflows.map.layers import Layers, Part
from uavlai.workflows.modelling.conditions import measured_area_m2
from uavlai.workflows.modelling.model import Model
from uavlai.workflows.modelling.prediction import OUTSIDE, with_predictions

# A cell takes a flag of its windows when those that have it weigh this much in its prediction.
_FLAGGED_SHARE = 0.5
_MIXED = "mixed_window"
_MIXED_NOTE = (
    f"On cells flagged {_MIXED} the model's window mixes crop with alleys or other bare ground, so the "
    "prediction holds for neither. For the plots of a trial, use `extract` and `predict`."
)


def check_model(model: Model, sensors: Iterable[str]) -> None:
    """Refuse, before any work, a model that these sensors of one flight cannot serve."""
    if model.trained.schedule:
        raise InputError("This model needs a season's flights, and a map has one. Use it with `predict`.")
    given = tuple(loose(find_sensor(name).prefix) for name in sensors)
    starts = {name: loose(SPECTRAL if wavelength_of(name) else name) for name in model.predictors}
    if absent := {name: start for name, start in starts.items() if not start.startswith(given)}:
        options = [
            f"--{name}"
            for name, package in own_packages().items()
            if any(start.startswith(package.PREFIX) for start in absent.values())
        ]
        raise InputError(
            f"The model needs features that none of these sensors gives: {listed(absent)}. Give "
            f"{' and '.join(options) or 'their files'} too, or train a model without them (train --features)."
        )


def window_side(model: Model) -> float:
    """The side in m of a square with the area that was measured in a typical training plot."""
    if not (area := measured_area_m2(model.trained)):
        raise InputError(
            "The model does not know the size of its training plots, so give --window: the side in metres "
            "of a square with their area."
        )
    return math.sqrt(area)


def with_model(layers: Layers, fine: Layers, model: Model, features: Features, windows: Part) -> Layers:
    """The cells' layers, and the model's from `features`, which has a row for each window.

    The model's are found on the cells of `fine`, which are the same or smaller, and then averaged.
    """
    cells, trained = fine.cells, model.trained

    def on_cells(grid: np.ndarray) -> np.ndarray:
        return cells.lattice.pooled(np.where(fine.has_data, grid, np.nan), layers.cells.lattice)

    whole = replace(features, table=windows.as_whole(features))
    # Among thousands of windows, the flags that sound rows get by chance would speckle the whole map.
    found = with_predictions(trained, model.inputs, whole, None, None, None, lenient=True, where="The flight")
    assert isinstance(found, Features)
    rows, values, flags = found.table, dict(layers.values), dict(layers.flags)
    for name in (model.target + ending for ending in PREDICTION_ENDINGS):
        values[name] = on_cells(windows.lattice.interpolate(windows.grid(rows[name]), cells.lattice))
    for name, raised in windows.flags(rows[FLAGS].where(rows[f"{model.target}_pred"].notna(), "")).items():
        # At the edge of the data a window is always cut short. The cell's own coverage is what counts.
        if not name.endswith("_partial_coverage"):
            share = on_cells(windows.lattice.interpolate(raised, cells.lattice))
            flags[name] = flags.get(name, False) | (share >= _FLAGGED_SHARE)
    values[OUTSIDE] = flags.get(OUTSIDE, np.zeros(layers.has_data.shape))

    # Alleys show to every sensor, and one sensor's noise does not.
    mixed = []
    for prefix in features.run["sensors"]:
        if (cover := fine.values.get(f"{prefix}_cover")) is not None:
            density = rows[name].median() if (name := f"qc_{prefix}_density") in rows else np.inf
            mixed.append(mixed_windows(cover, cells.side_m, windows.side_m, density))
    if mixed and (raised := on_cells(np.all(mixed, axis=0)) >= _FLAGGED_SHARE).any():
        flags[_MIXED] = raised
        found.run["notes"].append(_MIXED_NOTE)
    return layers._replace(values=values, flags=flags, described=found)
