"""The horizontal shift of one flight against another, from a few patches of whatever sensor both have."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import product

import geopandas as gpd
import numpy as np
import shapely

from uavlai.methods.alignment.crop import relief_m
from uavlai.methods.alignment.fit import NOTABLE_SHIFT_M
from uavlai.methods.alignment.layout import BORDER_M, Layout, Placing, mistaken
from uavlai.methods.alignment.shift import HINT_ERROR_M, LARGEST_SHIFT_M, Match, find_shift
from uavlai.methods.alignment.unlike import Side, match_unlike, opposed
from uavlai.readers.crs import metric_crs, reproject
from uavlai.sensors.location import Location
from uavlai.sensors.patches import channel_of, common_cell_m, patch_means
from uavlai.sensors.registry import find_sensor
from uavlai.sensors.shift_channel import PatchGrid, Picture
from uavlai.sensors.source import Source
from uavlai.threads import thread_map

_PATCH_M = 14.0
_PATCH_PIXELS = 8_000_000
_FEWEST_PATCHES, _MOST_PATCHES = 3, 8
_NO_MATCH = f"No shift of up to {LARGEST_SHIFT_M:g} m fits clearly better than the others."
_MISTAKEN = "It seems to lie whole rows or plots away."

# Called with a sensor, a side (0 for the flight, 1 for the reference), a grid, and how to sample that sensor
# on that grid. It returns the samples, which it may have kept from an earlier time.
Recall = Callable[[str, int, PatchGrid, Callable[[], np.ndarray]], np.ndarray]


def comparable(flight: Iterable[str], reference: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs of sensors to compare: each that both have, the quickest first, or else the two most alike."""
    ours, theirs = (
        [name for name in side if find_sensor(name).shift_channel] for side in (flight, reference)
    )

    def cost(pair: tuple[str, str]) -> tuple[bool, int]:
        one, other = map(channel_of, pair)
        return one.heights != other.heights, one.slow + other.slow

    shared = [(name, name) for name in ours if name in theirs]
    return sorted(shared, key=cost) or sorted(product(ours, theirs), key=cost)[:1]


def sample_anew(sensor: str, side: int, grid: PatchGrid, sample: Callable[[], np.ndarray]) -> np.ndarray:
    """A Recall that keeps nothing."""
    return sample()


def measure_shift(
    flight: Mapping[str, Source],
    reference: Mapping[str, Source],
    recall: Recall = sample_anew,
    reference_m: Sequence[float] = (0, 0),
) -> Location:
    """The shift in metres along the axes of the plots' `metric_crs`. Sensors are tried until one is precise.

    `reference_m` is how far the reference itself lies from the plots.
    """
    best, heights = Location(note="One of the flights has no sensor that can show it."), False
    for names in comparable(flight, reference):
        channel, sources = channel_of(names[0]), (flight[names[0]], reference[names[1]])
        if best.shift and (channel.slow or not best.is_vague):
            break
        found = match_pictures(sources, [side.picture() for side in sources], recall, reference_m)
        found = found._replace(source=names[0], against=names[1])
        # Shadows mislead all images alike, so only heights can confirm their hint.
        heights |= channel.heights
        best = (heights and _confirmed(best, found)) or best.or_better(found)
    return best


def _confirmed(one: Location, other: Location) -> Location | None:
    """The soil's place, if two sensors hint at the same."""
    if not (one.hint_m and other.hint_m and math.dist(one.hint_m, other.hint_m) <= HINT_ERROR_M):
        return None
    east, north = one.hint_m
    return one._replace(
        shift=(east, north), error_m=HINT_ERROR_M, lean_m=0, fall_m=0, hint_m=None, crop_m=None
    )


def match_pictures(
    sources: Sequence[Source],
    pictures: Sequence[Picture],
    recall: Recall = sample_anew,
    reference_m: Sequence[float] = (0, 0),
    sown: bool = True,
) -> Location:
    """As `measure_shift`, for one sensor on each side: the flight's, then the reference's.

    Polygons that are not `sown` are the cells of a map, and say nothing of where the crop stands.
    """
    pixels_m, crs = [picture.pixel_m for picture in pictures], metric_crs(plots := sources[0].plots)
    outlines = reproject(plots, crs)[pictures[0].plots_covered & pictures[1].plots_covered]
    if not shapely.area(outlines).any():
        return Location(note="The flights have no plot in common.")
    count = np.clip(_PATCH_PIXELS * (min(pixels_m) / _PATCH_M) ** 2, _FEWEST_PATCHES, _MOST_PATCHES)
    patches, cell_m = gpd.GeoSeries(_patches(outlines, int(count)), crs=crs), common_cell_m(pictures)
    grids = [PatchGrid(patches, cell_m, picture.anchor) for picture in pictures]
    names, layout = [side.name for side in sources], Layout(outlines, patches.union_all(), cell_m)
    # What is kept was sampled for the same sensor, on a grid that another's does not fit.
    recall = recall if names[0] == names[1] else sample_anew
    moved, fixed = (
        recall(names[k], k, grids[k], partial(patch_means, pictures[k], grids[k])) for k in (0, 1)
    )
    heights = [channel_of(name).heights for name in names]

    def placed(samples: np.ndarray, side: int) -> Placing:
        return Placing(layout, samples[:, 0], grids[side].values_at, complex(*reference_m))

    def located(match: Match, *views: np.ndarray) -> Location:
        return _checked(match, between, *map(placed, views, (0, 1))) if sown else _location(match, between)

    # East and north are the columns and rows of the patches.
    between = grids[0].offset_m - grids[1].offset_m
    unmoved = (-between - reference_m)[::-1].tolist()
    each = partial(thread_map, workers=sources[0].settings.workers)
    if names[0] == names[1] or (moved.shape == fixed.shape and not any(heights)):
        return located(find_shift(moved, fixed, cell_m, each, unmoved, all(heights)), moved, fixed)

    if sown:
        low = [not (heights[k] or placed(own, k).stands_out()) for k, own in enumerate((moved, fixed))]
    else:
        against = opposed(moved[:, 0], fixed[:, 0], cell_m)
        low = [against and not heights[0], against and heights[0]]
    ours, theirs = map(Side, (moved, fixed), heights, low)
    along = np.argsort(patches.bounds.sum(axis=1).to_numpy())
    match, shaded = match_unlike(ours, theirs, cell_m, each, unmoved, along), ours.shaded or theirs.shaded
    # The usual answer for two sensors of one day leaves nothing to check against the plots.
    together = math.dist(match[:2], -between[::-1]) < match.error_m < NOTABLE_SHIFT_M
    if together and match.known and not (match.tied or match.warp_m):
        return Location((0.0, 0.0), round(match.error_m, 3))
    # Having seen one crop, they match sharply, unless one is turned or bent.
    smeared = match.error_m > max(NOTABLE_SHIFT_M, cell_m) and not (match.warp_m or shaded)
    if smeared and math.dist(match[:2], unmoved) < match.error_m and sources[0].job.day == sources[1].job.day:
        match = Match()
    own = located(match, ours.view(theirs), theirs.view(ours))
    relief = relief_m(moved) if heights[0] and own.shift is None else 0.0
    return own._replace(shaded=shaded, relief_m=relief)


def _checked(match: Match, between: np.ndarray, flight: Placing, reference: Placing) -> Location:
    """The match as a location, checked against the plots. Both placings are at the reference's shift."""
    known, whole_m = match.known, complex(*between + match[1::-1]) + reference.shift_m
    now = flight.at(known * whole_m)
    (crop_m, harmless_m, nearby_m), edges = now.fit(), now.edges()
    # The soil does not repeat, so only the crop's answer can be whole rows or plots out.
    if (match.lean_m or not known) and mistaken(now, reference, edges, match.tied):
        return Location(note=_MISTAKEN)
    if known and edges.lopsided and not flight.at(0).edges().lopsided:
        crop_m = -np.array([whole_m.real, whole_m.imag])  # The crop lies where the plots were drawn.
    elif not known and crop_m is None and edges.offset is not None:
        # A few fallen plots move the trial's edge, so it shows a fit only if the plots do not deny it.
        denied = abs(edges.offset) < NOTABLE_SHIFT_M <= nearby_m
        crop_m = None if denied else np.array([edges.offset.real, edges.offset.imag])
    elif not known and crop_m is not None and not edges.lie_at(0) and math.hypot(*crop_m) < NOTABLE_SHIFT_M:
        crop_m = None  # This may be the middle of the next row or plot.
    own = _location(match, between)
    return own._replace(crop_m=None if crop_m is None else _rounded(crop_m), harmless_m=harmless_m)


def _location(match: Match, between: np.ndarray) -> Location:
    """The match of two grids that lie `between` metres apart."""
    if not match.known:
        return Location(note=_NO_MATCH)
    east, north, error, warp = _rounded([*between + match[1::-1], match.error_m, match.warp_m])
    lean, fall = _rounded([match.lean_m, match.fall_m])
    hint = None if match.hint_m is None else _rounded(between + match.hint_m[::-1])
    return Location((east, north), error, warp_m=warp, lean_m=lean, fall_m=fall, hint_m=hint)


def _rounded(metres: Iterable[float]) -> list[float]:
    return [round(float(value), 3) + 0.0 for value in metres]


def _patches(outlines: np.ndarray, count: int) -> np.ndarray:
    """Equal boxes of a lattice over the trial, well filled with plots and as far apart as can be."""
    bounds = shapely.total_bounds(outlines)
    origin, extent = bounds[:2] - BORDER_M, bounds[2:] - bounds[:2] + 2 * BORDER_M
    size = extent / np.maximum(np.round(extent / _PATCH_M), 1)
    vertices = shapely.get_coordinates(shapely.segmentize(outlines, _PATCH_M / 2))
    corners = origin + size * np.unique((vertices - origin) // size, axis=0)
    boxes = shapely.box(*corners.T, *(corners + size).T)
    box, plot = shapely.STRtree(outlines).query(boxes)
    filled = np.bincount(box, shapely.area(shapely.intersection(boxes[box], outlines[plot])), len(boxes))
    usable = np.flatnonzero(filled >= 0.4 * filled.max())
    chosen, distance = [], np.full(len(usable), np.inf)
    for _ in range(min(count, len(usable))):
        chosen.append(usable[np.argmax(distance)])
        distance = np.minimum(distance, np.hypot(*(corners[usable] - corners[chosen[-1]]).T))
    return boxes[chosen]
