"""Every way in which `--preset published` measures a flight otherwise than the default does."""

from typing import NamedTuple


class Recipe(NamedTuple):
    """The choices that a preset makes. The defaults are ours; each method's page gives the reasons."""

    # One raw threshold for each plot's RGB histogram, instead of one checked rule for the flight.
    rgb_threshold_by_plot: bool = False
    # A plant pixel of a cube must also be green by NDVI, which bright sand is not.
    ndvi_guard: bool = True
    # Cover counts a cube's mixed pixels by their share of leaf.
    unmix_cover: bool = True
    # The cloth filter runs on each plot's points alone, and its result is not refined.
    cloth_by_plot: bool = False
    # Birds and low outliers are left out of a cloud.
    drop_strays: bool = True
    # Vertical offsets between a cloud's strips are removed.
    level_strips: bool = True
    # Maximum height is the range of the surface, and volume the sum of the points' heights.
    heights_from_raw_points: bool = False
    # What a report adds to its sentence on how the plots were measured.
    in_words: str = ""


RECIPES = {
    "default": Recipe(),
    "published": Recipe(
        rgb_threshold_by_plot=True,
        ndvi_guard=False,
        unmix_cover=False,
        cloth_by_plot=True,
        drop_strays=False,
        level_strips=False,
        heights_from_raw_points=True,
        in_words=", following the published methods to the letter",
    ),
}
