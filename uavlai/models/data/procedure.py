"""How a model is validated. `--preset` is expanded here, once, into these choices."""

from collections.abc import Mapping
from typing import NamedTuple

from uavlai.errors import InputError

NIR_FROM_NM = 745.0
# Tables 3 and 6 of the potato study. Its text has lidar_plant_points where table 3 has lidar_volume.
_POTATO_FEATURES = {
    "rgb": ("r", "g", "b", "r_norm", "g_norm", "b_norm"),
    "lidar": ("h50", "h75", "h90", "h95", "height_max", "volume", "cover", "pai"),
    "hsi": ("ndvi", "evi2", "ci_rededge", "ci_green", "msr_rededge", "mtci"),
}


class Procedure(NamedTuple):
    """The default choices. docs/models.md and docs/bands.md give the reason for each."""

    preset: str = "default"
    seed: int = 0
    # Whether the rows of a plot, or of another group, share a fold.
    keep_groups: bool = True
    # Random folds are drawn this many times, and their scores averaged or their rows pooled.
    repeats: int = 1
    average_folds: bool = False
    # Whether outliers leave the validation rows too.
    screen_before_split: bool = False
    # In interquartile ranges. Ours catch only slips: nearer fences drop sound rows that a line fits badly.
    trait_fences: float = 5.0
    residual_fences: float = 5.0
    # See `refine` in `BoLasso`.
    refine_bolasso: bool = True
    # Where the search for an index's near-infrared band starts.
    nir_from_nm: float = NIR_FROM_NM
    # Whether `compare` represents the cube by indices on searched bands instead of fixed ones.
    searched_indices: bool = False
    # If given, the only default predictors of these sensors, besides the bands.
    sensor_features: Mapping[str, tuple[str, ...]] = {}

    @classmethod
    def of(cls, preset: str | None, seed: int) -> "Procedure":
        if (name := str(preset or "default").strip().lower()) not in _PRESETS:
            raise InputError(f"Setting preset is {preset!r}. Use one of: {', '.join(_PRESETS)}.")
        return _PRESETS[name]._replace(preset=name, seed=seed)

    def default_predictors(self, names: list[str]) -> list[str]:
        """`names` without a sensor's other columns, where it has any of `sensor_features`."""
        for sensor, features in self.sensor_features.items():
            if wanted := {f"{sensor}_{feature}" for feature in features} & set(names):
                names = [name for name in names if name in wanted or not name.startswith(f"{sensor}_")]
        return names


_PRESETS = {
    "default": Procedure(),
    "published": Procedure(
        keep_groups=False,
        repeats=5,
        average_folds=True,
        screen_before_split=True,
        trait_fences=1.5,
        residual_fences=1.5,
        refine_bolasso=False,
        nir_from_nm=760.0,
        searched_indices=True,
        sensor_features=_POTATO_FEATURES,
    ),
}
