"""The soil in a surface made from photographs, which shows nothing beneath the crop.

Soil is first what lies even along the rows, in patches that reach down to the lowest land. The floors of the
alleys add the ridges or beds between the plots. The crop is bridged from both, and whatever then agrees with
the terrain is soil too.
"""

from typing import NamedTuple

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.alleys import Alleys, Marks, read_alleys, trial_nodes
from uavlai.methods.terrain.beds import raised_beds
from uavlai.methods.terrain.bridges import bridge
from uavlai.methods.terrain.crests import evened, seedling_humps
from uavlai.methods.terrain.even_soil import (
    bends_along,
    even_nodes,
    even_patches,
    lowest_patches,
    on_envelope,
    surface_noise,
    usual_size,
)
from uavlai.methods.terrain.knolls import hidden_relief
from uavlai.methods.terrain.overgrowth import path_lifts, rough_ground
from uavlai.methods.terrain.patches import between, patch_mean, running, sliding_sum
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.swards import low_steps, sward_by_roughness, sward_heights
from uavlai.methods.terrain.terrain import Ground
from uavlai.methods.terrain.valleys import in_alleys, on_feet, valleys


class _Surface:
    """Heights on a grid, and what each node looks like before any terrain is drawn."""

    def __init__(self, grid: Grid, tops: np.ndarray, in_plots: np.ndarray, plants: np.ndarray) -> None:
        self.grid, self.tops, self.in_plots, self.plants = grid, tops, in_plots, plants
        self.noise, self.green = surface_noise(tops), _smeared_plants(grid, plants)
        self.tolerance = RULES.joining_m + self.noise
        self.unsown = ~running(np.maximum, in_plots, grid.reach(RULES.foot_m))
        self.free = self.unsown | (plants == 0)
        self.even, self.even_across = even_nodes(grid, tops, self.noise)
        self.labels, self.gentle = even_patches(
            grid, tops, self.even & ~self.green, self.even_across & ~self.green, self.free, self.noise
        )
        # Smearing lifts the floor of a narrow gap between two rows, however even it is.
        gaps = valleys(tops.T, grid.reach(RULES.half_ridge_m)[1])
        self.gap_lift = running(np.maximum, gaps.lift.T, (0, 1))
        # Imagery shows these bare far around. The plain ones are that, or at least on no low row.
        self.bare = (plants == 0) & ~running(np.maximum, self.green, grid.reach(RULES.half_bed_m))
        self.plain = self.bare | ~_on_low_rows(grid, tops, self.noise)

    def clear(self, soil: np.ndarray) -> np.ndarray:
        """The soil that no crop has smeared."""
        return soil & ~on_feet(self.grid, self.tops, soil, self.noise)

    def terrain(self, seen: np.ndarray, alleys: Alleys | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The heights and their error, bridged from the clear soil that is `seen` and any alleys."""
        if alleys is None:
            return bridge(self.grid, np.where(seen, self.tops, np.nan))
        anchors = np.where(seen & ~alleys.faded, self.tops, alleys.heights)
        ridges = alleys.ridges * (alleys.ridges > RULES.ridge_heights_m[0])
        heights, error = bridge(self.grid, anchors, np.where(seen, self.gap_lift, alleys.error), ridges)
        known = np.isfinite(anchors) & ~alleys.faded
        heights = evened(self.grid, heights, known, self.in_plots, RULES.crest_shortfall)
        return np.where(seen, self.tops, heights), np.sqrt(error**2 + alleys.doubt**2) * ~seen


def surface_soil(grid: Grid, tops: np.ndarray, in_plots: np.ndarray, plants: np.ndarray) -> Ground:
    """The terrain under heights that have had the land's usual slope taken off.

    `plants` is 1 where imagery shows a plant, 0 where it shows none, and NaN without imagery.
    """
    surface = _Surface(grid, tops, in_plots, plants)
    lowest = lowest_patches(grid, tops, surface.labels, surface.unsown)
    if not lowest.any():
        lowest = _lowest_floors(grid, tops, surface.green)
    if not lowest.any():
        lows = running(np.fmin, tops, grid.reach(RULES.far_m))
        return Ground.unseen(grid, np.nan_to_num(lows, nan=np.nanmin(tops)), surface.noise)
    found = _open_soil(surface, lowest)
    soil = found.soil

    marks = Marks(surface.clear(soil), surface.even, in_plots, plants > 0, found.lift)
    alleys = read_alleys(grid, tops, marks, *surface.terrain(marks.soil), surface.noise)
    heights, error = surface.terrain(marks.soil, alleys)
    if beds := raised_beds(grid, tops - heights, in_plots, plants, surface.tolerance):
        soil, mound, heights, error = soil | beds.seen, beds.doubt, heights + beds.lift, error * ~beds.seen
    else:
        soil, mound = _soil_among_plants(surface, soil, found.believed, heights, error)
        heights, error = surface.terrain(surface.clear(soil), alleys)

    bends = bends_along(grid, tops, RULES.foot_m)
    # The flank of a ridge rises into its row too, but unlike a smear it does not rise above the terrain.
    seen, rise = soil & ~on_feet(grid, tops - heights, soil, surface.noise), np.nan_to_num(tops - heights)
    soil_bend = usual_size(bends_along(grid, np.where(seen, tops, np.nan), RULES.foot_m))
    # A field without plots is known to be bare, and imagery that shows any plant can tell it from soil.
    checked = surface.green.any() or not in_plots.any()
    if soil_bend > (RULES.roughest_clods_m if checked else RULES.roughest_soil_m):
        # What passed for soil is as rough as a closed canopy.
        return Ground.unseen(grid, heights, surface.noise)
    # What is as smooth as the soil, and no steeper, may be bare ridges that end with their plots.
    alike = running(np.minimum, surface.gentle, (0, 1)) & (abs(bends) <= RULES.smooth_bends * soil_bend)
    votes = (~soil & in_plots) * (alike - np.float32(RULES.smooth_share))
    smooth = (sliding_sum(votes, grid.reach(RULES.half_bed_m)) > 0) & ~surface.green
    smooth &= running(np.maximum, rise, grid.reach(RULES.half_ridge_m)) < RULES.ridge_heights_m[1]
    doubt = np.maximum(mound, rise * smooth) * ~seen
    error = np.maximum(error, hidden_relief(grid, rise, in_plots) * ~seen)
    sward: np.ndarray | float = 0.0
    if not checked:
        if humps := seedling_humps(grid, heights, rise, seen, in_plots, surface.noise):
            lift, unsure = humps
            heights, seen, error = heights - lift, seen & (lift == 0), np.hypot(error, unsure)
        # Only the smoothest parts of a tufty sward have passed for soil.
        ground = seen | surface.unsown & ~soil & (abs(rise) < RULES.least_wall_m)
        sward = max(sward_by_roughness(grid, np.where(soil, tops, np.nan)), _sward_by_level(surface, seen))
        if np.any(part := sward_heights(grid, np.where(ground, tops, np.nan))):
            heights, seen, sward = heights - part, seen & (part < surface.tolerance), np.maximum(sward, part)
        sward = np.maximum(sward, low_steps(grid, heights, seen, in_plots))
    error = np.sqrt(error**2 + doubt**2 + sward**2 + RULES.least_error_m**2)
    if not in_plots.any():
        return Ground(grid, heights, error, seen, surface.noise)
    ridge_m, mound_m = float(np.median((alleys.ridges * in_plots)[in_plots])), float(doubt[in_plots].mean())
    among = seen & between(in_plots, 0, 1)
    return Ground(grid, heights, error, seen, surface.noise, ridge_m, mound_m, alleys.clear, among)


class _OpenSoil(NamedTuple):
    """The `soil` around the plots, and the patches that are `believed` since they agree with it.

    `lift` is by how many m the paths lie above the headland.
    """

    soil: np.ndarray
    believed: np.ndarray
    lift: np.ndarray


def _open_soil(surface: _Surface, lowest: np.ndarray) -> _OpenSoil:
    """Grown from the `lowest` patches."""
    grid, labels, tolerance = surface.grid, surface.labels, surface.tolerance
    # A gentle ramp can lead up onto a whole low row, so inside the plots a patch is believed only in part.
    sure = lowest & (surface.unsown | surface.free & surface.plain)
    # Leaves may close an alley smoothly, so where there is a headland, the alleys must agree with it.
    trial, fringe = between(surface.in_plots, 0, 1), grid.reach(RULES.fringe_m)
    within = trial & running(np.maximum, surface.in_plots, (grid.reach(RULES.far_m)[0], 0))
    if (sure & ~within).sum() > sure.sum() / 2:
        sure &= ~within | surface.bare
    rough = rough_ground(grid, np.where(surface.unsown, surface.tops, np.nan), sure) & ~surface.bare
    soil = sure & ~rough if (sure & ~rough).any() else lowest
    # Weeds and guard crops often fringe the trial, so the soil farther out is asked first.
    outer = soil & (surface.bare | ~running(np.maximum, trial, fringe))
    outer = outer if outer.sum() > RULES.outer_share * soil.sum() else soil
    lifts = path_lifts(grid, surface.tops, surface.clear(outer), surface.in_plots)
    level = sum(lifts) == 0
    # What fills the alleys also spills from their mouths.
    soil = outer if lifts.fringe.any() or lifts.alleys.any() else outer | soil & level

    heights, error = surface.terrain(surface.clear(soil))
    rise, leeway = surface.tops - heights, np.minimum(error, RULES.most_leeway_m) * ~rough
    # Smearing only ever raises the soil, so next to a crop it gets no benefit of the doubt.
    crop = (rise > RULES.crop_step_m) & ~surface.even
    allowed = tolerance * ~running(np.maximum, crop, grid.reach(RULES.foot_m))
    believed = lowest | (labels > 0) & (patch_mean(labels, rise < tolerance + leeway) > 0.5)[labels]
    # Far from other soil the land may have risen, but not by as much as a filled alley.
    far = ~running(np.maximum, soil, grid.reach(RULES.far_m)) & (rise < RULES.most_leeway_m + 3 * error)
    # Amid overgrown alleys, what is smooth is a crop's top.
    far &= ~rough & ~(trial & lifts.alleys.any())
    soil = soil | believed & level & (far & surface.plain | surface.free & (rise < allowed + leeway))
    outside = surface.unsown & ~surface.green & level
    soil |= outside & (rise < np.where(surface.even, allowed / 2, -tolerance))
    soil |= outside & surface.even_across & _on_banks(grid, surface.tops, soil, tolerance)
    # Where the alleys are clear, what lifts a gap is the crop itself, and no floor.
    return _OpenSoil(soil, believed, lifts.alleys + lifts.fringe + lifts.gaps * lifts.alleys.any())


def _soil_among_plants(
    surface: _Surface, soil: np.ndarray, believed: np.ndarray, heights: np.ndarray, error: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The soil with all that agrees with a terrain, and the height in m of any mound above that."""
    grid, tolerance, even, leafless = surface.grid, surface.tolerance, surface.even, ~surface.green
    rise, highest = surface.tops - heights, RULES.ridge_heights_m[1]
    # Bare soil departs from the terrain a little both ways, and a crop only upward.
    excess = np.nan_to_num(rise.clip(-tolerance, highest) - tolerance)
    level = surface.plain & (sliding_sum(excess, grid.reach(RULES.billow_m)) < 0)
    soil = soil | leafless & level & (believed | surface.gentle | (rise < 2 * tolerance))
    soil |= leafless & even & (rise < RULES.soil_deviations * surface.noise)
    # A clear floor between two rows that lies above the terrain is a mound's soil, or else weeds.
    floors = _between_rows(grid, rise) & even & leafless & surface.in_plots & (rise < highest)
    soil |= floors & ((rise < tolerance + 2 * error) | (surface.plants == 0) & surface.green.any())
    return soil, running(np.maximum, np.where(floors & ~soil, rise, 0), grid.reach(RULES.half_ridge_m))


def _smeared_plants(grid: Grid, plants: np.ndarray) -> np.ndarray:
    """The nodes on plants, and those between close plants, which photogrammetry lifts with them."""
    green = plants > 0
    if not green.any():
        return green
    along = grid.reach(RULES.billow_m)[0], 1
    return green | (sliding_sum(green - np.float32(RULES.green_share), along) > 0)


def _lowest_floors(grid: Grid, tops: np.ndarray, green: np.ndarray) -> np.ndarray:
    """The clear floors of alleys, and of gaps between rows, that are too narrow to make a patch."""
    dips = valleys(tops, grid.reach(RULES.wall_m)[0])
    clear = (dips.depth > RULES.first_wall_m) & (dips.flatness > RULES.flatness[-1])
    clear = in_alleys(grid, clear, np.isfinite(tops)) | _between_rows(grid, tops)
    floors = np.zeros(grid.shape, bool)
    floors.ravel()[on_envelope(grid, tops, np.flatnonzero(clear & ~green))] = True
    return floors


def _on_low_rows(grid: Grid, tops: np.ndarray, noise: float) -> np.ndarray:
    """Where a crest stands above the same crest both before and after it, as in a plot between alleys."""
    along, across = grid.reach(RULES.far_m + RULES.foot_m)[0], grid.reach(RULES.foot_m)[1]
    crests = running(np.fmax, tops, (0, across))
    return crests - running(np.fmax, running(np.fmin, crests, (along, 0)), (along, 0)) > max(
        RULES.low_row_m, RULES.bend_deviations * noise
    )


def _sward_by_level(surface: _Surface, seen: np.ndarray) -> float:
    """By how many m the soil in and between the plots lies below the alleys, as it does where weeds stop."""
    grid, beside = surface.grid, (0, surface.grid.reach(RULES.half_ridge_m)[1])
    inside = seen & running(np.minimum, running(np.maximum, surface.in_plots, beside), beside)
    outside = seen & ~trial_nodes(grid, surface.in_plots)[0]
    # Every other node is plenty for one number.
    tops, inside, outside = (values[::2, ::2] for values in (surface.tops, inside, outside))
    coarse = Grid(grid.origin, (2 * grid.steps[0], 2 * grid.steps[1]), tops.shape)
    if not outside.any() or inside.sum() * coarse.cell_area < RULES.even_patch_m2:
        return 0.0
    heights, error = bridge(coarse, np.where(outside, tops, np.nan))
    depth = (heights - tops)[inside]
    sunken = depth > surface.tolerance + 2 * error[inside]
    return float(np.median(depth[sunken])) if sunken.mean() > RULES.sunken_share else 0.0


def _on_banks(grid: Grid, tops: np.ndarray, soil: np.ndarray, tolerance: float) -> np.ndarray:
    """The nodes in short gaps along the rows that lie no higher than the soil at one end, as in a track."""
    reach = (grid.reach(RULES.bank_m / 2)[0], 0)
    in_gap = running(np.minimum, running(np.maximum, soil, reach), reach)
    rim = running(np.fmax, np.where(soil, tops, np.nan), (2 * reach[0], 0))
    return in_gap & (tops < rim + tolerance / 2)


def _between_rows(grid: Grid, rise: np.ndarray) -> np.ndarray:
    """The lowest nodes of the long gaps between rows whose floors are clear of the rows' smear."""
    gaps = valleys(rise.T, grid.reach(RULES.half_ridge_m)[1])
    clear = (gaps.depth > RULES.crop_step_m) & (gaps.flatness > RULES.flatness[-1])
    return in_alleys(Grid(grid.origin, grid.steps[::-1], grid.shape[::-1]), clear, np.isfinite(rise.T)).T
