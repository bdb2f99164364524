"""How a model is validated. `--preset` is expanded here, once, into these choices."""

from typing import NamedTuple

from uavlai.errors import InputError


class Procedure(NamedTuple):
    """The default choices. docs/models.md and docs/bands.md give the reason for each."""

    preset: str = "default"
    seed: int = 0
    # Whether the rows of a plot, or of another group, share a fold.
    keep_groups: bool = True
    # Random folds are drawn this many times, and their scores averaged or their rows pooled.
    repeats: int = 1
    average_folds: bool = False
    # Whether outliers leave the validation rows too; and the trait's fences, in interquartile ranges.
    screen_before_split: bool = False
    trait_fences: float = 3.0

    @classmethod
    def of(cls, preset: str | None, seed: int) -> "Procedure":
        if (name := str(preset or "default").strip().lower()) not in _PRESETS:
            raise InputError(f"Setting preset is {preset!r}. Use one of: {', '.join(_PRESETS)}.")
        return _PRESETS[name]._replace(preset=name, seed=seed)


_PRESETS = {
    "default": Procedure(),
    "published": Procedure(
        keep_groups=False, repeats=5, average_folds=True, screen_before_split=True, trait_fences=1.5
    ),
}
