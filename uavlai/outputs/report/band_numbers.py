"""The numbers behind each figure of a band selection."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from uavlai.outputs.band_tables import Methods, study_of


def _by_method(columns: Callable[[Any], Any], needs: str) -> Callable[[Methods], pd.DataFrame]:
    def numbers(methods: Methods) -> pd.DataFrame:
        parts = {own["label"]: pd.DataFrame(columns(own)) for own in methods.values() if needs in own}
        return pd.concat(parts, names=["method"]).reset_index("method")

    return numbers


def _by_band(method: Any, **columns: Any) -> dict[str, Any]:
    nm = method["study"]["wavelengths_nm"]
    return {"wavelength_nm": nm, "chosen": np.isin(nm, method["selected_nm"]), **columns}


def _predicted(method: Any) -> list[dict[str, Any]]:
    return [
        {"rows": part, "observed": observed, "predicted": predicted}
        for part, rows in method["study"]["rows"].items()
        for observed, predicted in zip(rows["observed"], method["predicted"][part], strict=True)
    ]


def _cameras(methods: Methods) -> pd.DataFrame:
    study = study_of(methods)
    cameras = [
        study["all_bands"] | {"name": "All bands"},
        *(own for own in study["cameras"] if "rmse" in own),
    ]
    rows = [(own["name"], own["rmse"], own["resampled"]["rmse"]) for own in cameras]
    return pd.DataFrame(rows, columns=["camera", "rmse", "resampled_rmse"])


BAND_NUMBERS: dict[str, Callable[[Methods], pd.DataFrame]] = {
    "importance": _by_method(lambda own: _by_band(own, importance=own["importance"]), "importance"),
    "predicted": _by_method(_predicted, "predicted"),
    "stability": _by_method(lambda own: _by_band(own, share=own["stability"]["by_wavelength"]), "stability"),
    "count": _by_method(lambda own: own["by_count"], "by_count"),
    "cameras": _cameras,
}
