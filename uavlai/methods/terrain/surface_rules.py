"""The constants for surfaces made from photographs, and for joining two flights.

"Simulated" marks a value chosen on simulated fields, and "real" one read off the public soybean and potato
flights. Lengths are in metres, and slopes in metres per metre.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class SurfaceRules:
    """The constants, by step."""

    # The grid along and across the rows: three nodes in a narrow alley, and eight over a narrow ridge.
    surface_steps_m: tuple[float, float] = (0.14, 0.07)
    # Over a bare-soil flight no ridges are left to draw. The second is no fraction of a usual row spacing.
    offset_steps_m: tuple[float, float] = (0.2, 0.41)
    # In a cloud, a node's neighbours along the row count this much, which only fills nodes without a point.
    surface_sharing: float = 0.02
    # The rows' direction is read on a square lattice of this step, and of at most this side.
    direction_lattice_m: tuple[float, float] = (0.1, 20.0)
    # Slopes within this many radians of the commonest direction belong to the rows (simulated).
    direction_spread: float = 0.25
    # Rows mostly run along the plots' long side, whose votes count this many times. It is taken as it is
    # unless some direction has the second times the mean vote (simulated).
    long_side_votes: float = 2.0
    least_lead: float = 1.5
    # The heights give a direction that is off by up to this many radians (real potato: slanted alleys).
    direction_error: float = 0.03
    # The rows' ripple is what stands out from the heights within this distance: half a row spacing.
    ripple_m: float = 0.5
    # Its bends are followed over these lengths along and across, and against its mean over the next.
    bend_reach_m: tuple[float, float] = (0.5, 1.5)
    straight_m: float = 10.0
    # Rows wander by up to this much (real potato). A ripple under this share of the strongest moves nothing.
    most_bend_m: float = 0.15
    bend_damping: float = 0.01
    # Interpolation loses this share of a bend across the rows, a twelfth at each of its two steps. No more is
    # restored than a ridge can lose, so that steps stay sharp.
    cut_share: float = 1 / 6
    most_cut_m: float = 0.004

    # A ditch at a slant is at least this deep. One cross-section explains all but this share of its variance,
    # the crop follows this share of its banks, and this share of its depth is error (all simulated).
    least_ditch_m: float = 0.1
    ditch_misfit: float = 0.3
    ditch_followed: float = 0.4
    ditch_error: float = 0.03

    # Even soil. Tillage leaves it even along the rows: real ridges have slopes under 0.05 in that direction.
    even_slope: float = 0.13
    even_bend_m: float = 0.015
    even_across_m: float = 0.2
    # A node's bend has a deviation of 2.4 times the noise, and twice that is allowed.
    bend_deviations: float = 5.0
    # Of a patch of soil, at most this share departs from a line of twice this length by more (simulated).
    billowing_share: float = 0.35
    billow_m: float = 0.42
    # What stands this far above its neighbour is a crop, and says nothing of the soil's billows.
    crop_step_m: float = 0.1
    # Surfaces that are rougher than this from node to node are foliage (real soil: 2 to 5 mm).
    roughest_soil_m: float = 0.012
    # Real bare soil bends by up to this much over twice the foot (potato 2 mm, soybean 7 mm). What is rougher
    # may be a sward, which is about so many times as high as its excess (simulated).
    tilled_bend_m: float = 0.0075
    sward_bends: float = 6.0
    # Loose soil rests at 35 to 45 degrees; the sides of real soybean rows have slopes of 2 or more.
    steepest_ridge: float = 1.0
    # Photogrammetry smears a crop's foot this far (real: 0.2 to 0.3 m), and in a poor model up to the second.
    foot_m: float = 0.3
    widest_foot_m: float = 1.0
    # A patch of this many m2 is not even by chance (simulated).
    even_patch_m2: float = 1.5
    # The first soil of a field must be a patch of this many m2, or this share of the field (simulated).
    first_patch: tuple[float, float] = (5.0, 0.1)
    # A patch this wide is no ditch or wheel track.
    wide_m: float = 1.2
    # The lower envelope bends no more than a circle of this radius: by 10 cm over a trial 20 m wide.
    envelope_radius_m: float = 500
    # It is drawn in cells of this size, on one node in so many, and touches what is this close to it.
    envelope_cell_m: float = 2.0
    envelope_stride: int = 5
    envelope_touch_m: float = 0.08
    # Where imagery shows this share of plants along a row, the gaps between them are no soil (real potato).
    green_share: float = 0.25
    # Heights this close to the terrain so far, plus the noise, agree with it (simulated).
    joining_m: float = 0.008
    # Next to plants, which smear it upward, soil may lie only so many times the noise higher (real soybean).
    soil_deviations: float = 2.0
    # The terrain's own error widens that by up to this much (simulated).
    most_leeway_m: float = 0.06
    # A crest that rises this much between alleys bears plants (real potato: bare ridges vary by less).
    low_row_m: float = 0.02
    # On bare ridges, this share of the nodes bend by under so many times the soil's median (simulated).
    smooth_share: float = 0.85
    smooth_bends: float = 4.0
    # Half a long plot: the way to the next alley. This far from other soil, an even patch need not agree.
    far_m: float = 3.0

    # Alleys. A valley in a line has walls of at least this height within this distance.
    least_wall_m: float = 0.04
    wall_m: float = 2.0
    # Its flatness is its width at the first of these shares of its depth over that at the second.
    floor_levels: tuple[float, float] = (0.1, 0.5)
    # At these flatnesses the crop lifts the floor by about these shares of the depth. A gap that is wholly
    # blurred has a flatness of 0.4, and one whose floor is clear of the blur has 0.55.
    flatness: tuple[float, ...] = (0.25, 0.4, 0.55)
    lift_shares: tuple[float, ...] = (0.15, 0.04, 0.0)
    # Leaves within this distance lift a floor by their share times this part of the wall (simulated).
    leaves_m: float = 0.14
    leaf_lift: float = 0.4
    # Where no even patch shows, the first soil is a clear floor between walls of this height (simulated).
    first_wall_m: float = 0.2
    # In a plot, a floor lies no more than this above the lowest point of its line nearby (simulated).
    deepest_m: float = 0.025
    # An alley has a floor, give or take the first length, on this share of the lines within the second.
    alley_reach_m: tuple[float, float] = (0.3, 1.0)
    alley_share: float = 0.6
    # Half the spacing of the widest ridges and beds, and the least and greatest height of either.
    half_ridge_m: float = 0.55
    half_bed_m: float = 1.05
    ridge_heights_m: tuple[float, float] = (0.04, 0.4)
    # One plough makes all ridges alike, to this share of their height (real potato), within this distance.
    ridge_unevenness: float = 0.07
    ridge_pool_m: float = 10.0
    # A crest is what reaches this share of that height. So many clear nodes speak for no ridge (simulated).
    crest_top: float = 0.7
    no_ridge_says: float = 0.1
    # A ridge keeps half its own excess for this distance (real potato: correlation 0.6, and 0.3 at 2 m).
    own_crest_m: float = 0.5
    # A crest that is so many deviations higher than the others has a plant on it.
    planted_crest: float = 3.0
    # Smearing raises the furrows by up to this share of the ridges' height (simulated).
    furrow_share: float = 0.4
    # Ridges are doubtful, and certain, when they are so many times as high as the lift (simulated).
    real_ridge: tuple[float, float] = (0.5, 1.5)
    # This share of the crests' scatter counts as error (simulated).
    ridge_error: float = 0.65

    # Bridges. The land's swell is its bend at this lag, and at least the next (real potato).
    swell_lag_m: float = 1.0
    least_swell_m: float = 0.0005
    # The deviation is this many times the bends' lower quartile (simulated; 3.1 if they were normal).
    swell_gain: float = 1.7
    # The bank of a terrace or a ditch is at most this wide.
    bank_m: float = 0.9
    # A gap borrows its shape from about this width of soil, which halves its variance from this far off.
    lender_m: float = 2.0
    alike_m: float = 3.0
    # The two sides quarrel when their shapes differ by this much, and this share of it is error (simulated).
    quarrel_m: float = 0.04
    quarrel_share: float = 0.3
    # A bank's rise is unsure by this share (simulated).
    bank_share: float = 0.05
    # The least error of a surface's terrain (simulated), and that where no soil was seen: a crop's height.
    least_surface_error_m: float = 0.002
    no_soil_error_m: float = 1.0

    # Two flights. Differences this close together lie on one level, of which it takes so many samples, and
    # this share of those on the commonest level (real potato flights).
    level_m: float = 0.04
    least_samples: int = 8
    level_share: float = 0.1
    # The offset is drawn in cells of this size, and smoothed over two of them: photogrammetry bulges slowly.
    offset_cell_m: float = 2.0
    # Samples are all soil if this share lies within half a level of one dome (simulated).
    dome_share: float = 0.9
    # The offset's least error (simulated).
    least_offset_error_m: float = 0.001
    # Offsets in this range could be grass or a guard crop. Flights with RTK differ by up to 5 cm (real).
    crop_like_m: tuple[float, float] = (0.08, 5.0)
    # Soil shows in both flights if they have fine relief that correlates this well (real potato).
    shared_relief: float = 0.3
    least_relief_m: float = 0.001
    # Soil has moved where, within this distance, a share of it in this range is off the other flight's level.
    # Hilling moves over half, and low plants that pass for soil make up to a fifth (real potato).
    moved_share: tuple[float, float] = (0.25, 0.45)
    moved_reach_m: float = 1.5
    # Ridges that grew by this much were hilled. Those of two real potato flights differ by up to 4 cm.
    hilled_m: float = 0.07
    # It takes soil on this share of the ground to tell.
    telling_share: float = 0.05
    # A terrain that is this sure can show that the soil has moved: half the lowest ridge.
    telling_error_m: float = 0.02
    # Soil between plants is less sure than that of a bare field, by up to this much (real: smeared feet).
    among_plants_m: float = 0.05
