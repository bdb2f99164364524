"""How a model is validated. `--preset` is expanded here, once, into these choices."""

from typing import NamedTuple

from uavlai.errors import InputError

NIR_FROM_NM = 745.0
# Tables 3 and 6 of the potato study. Its text has lidar_plant_points where table 3 has lidar_volume.
_POTATO_FEATURES = (
    ("rgb_r", "rgb_g", "rgb_b", "rgb_r_norm", "rgb_g_norm", "rgb_b_norm"),
    (
        *("lidar_h50", "lidar_h75", "lidar_h90", "lidar_h95"),
        *("lidar_height_max", "lidar_volume", "lidar_cover", "lidar_pai"),
    ),
    ("hsi_ndvi", "hsi_evi2", "hsi_ci_rededge", "hsi_ci_green", "hsi_msr_rededge", "hsi_mtci"),
)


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
    # For some sensors, the only columns that are default predictors, besides the bands.
    sensor_features: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def of(cls, preset: str | None, seed: int = 0) -> "Procedure":
        if (name := str(preset or "default").strip().lower()) not in _PRESETS:
            raise InputError(f"Setting preset is {preset!r}. Use one of: {', '.join(_PRESETS)}.")
        return _PRESETS[name]._replace(preset=name, seed=seed)

    def default_predictors(self, names: list[str]) -> list[str]:
        """`names` without a sensor's other columns, where it has any of `sensor_features`."""
        for features in self.sensor_features:
            if wanted := set(features) & set(names):
                prefix = features[0].partition("_")[0]
                names = [name for name in names if name in wanted or not name.startswith(f"{prefix}_")]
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
