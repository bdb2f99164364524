"""Per-plot crop traits from drone flights over field trials.

Names are imported on first use, so that the command line starts at once.
"""

import logging
from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "UavlaiError": "errors",
    "InputError": "errors",
    "OutputError": "errors",
    "Settings": "settings",
    "Setting": "settings",
    "Column": "columns",
    "Sensor": "sensors.contract",
    "Measurement": "sensors.contract",
    "Job": "sensors.contract",
    "SourceInfo": "sensors.contract",
    "PlotPixels": "sensors.pixels",
    "Piece": "readers.rasters.piece",
    "PixelPreview": "sensors.previews",
    "ShiftChannel": "sensors.shift_channel",
    "Features": "workflows.features",
    "load": "workflows.load",
    "extract": "workflows.extract",
    "map": "workflows.map.run",
    "clip": "workflows.clip",
    "check": "workflows.check",
    "grid": "workflows.fieldwork.grid",
    "season": "workflows.season.run",
    "Season": "workflows.season.result",
    "season_traits": "workflows.season.traits",
    "trial": "workflows.trial.run",
    "Trial": "workflows.trial.result",
    "Model": "workflows.modelling.model",
    "load_model": "workflows.modelling.model",
    "spectra": "workflows.fieldwork.spectra",
    "train": "workflows.modelling.train",
    "compare": "workflows.modelling.compare",
    "predict": "workflows.modelling.model",
    "sample": "workflows.fieldwork.sample",
    "bands": "workflows.modelling.bands",
    "report": "workflows.report.run",
    "Report": "workflows.report.run",
    "view": "workflows.view",
    "demo": "workflows.demo",
    "cloth_filter": "methods.terrain.cloth",
    "AutoRegressor": "models.estimators.auto",
    "PLS": "models.estimators.pls",
    "VipSelector": "models.selection.selectors",
    "EnsembleSelector": "models.selection.selectors",
    "BandSearch": "models.selection.band_search",
    "RecursiveElimination": "models.selection.elimination",
    "BoLasso": "models.selection.bolasso",
}
__all__ = sorted([*_HOMES, "figures"])

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module("uavlai.workflows.figures")
    if name not in _HOMES:
        raise AttributeError(f"module 'uavlai' has no attribute {name!r}")
    return getattr(import_module(f"uavlai.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
