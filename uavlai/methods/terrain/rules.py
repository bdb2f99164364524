"""Every constant of the terrain code, with its unit and origin.

"Simulated" marks a value chosen on simulated fields, and "real" one read off the public bean, soybean and
potato flights. Lengths are in metres, and slopes in metres per metre. A deviation is the standard deviation
of the soil's returns.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class TerrainRules:
    """The constants, by step."""

    # The grid. Real ridges are 0.6 m or more apart, and take about eight nodes to draw.
    along_m: float = 0.2
    across_m: float = 0.07
    # Points per m2 that fill such a grid, and below which ridges cannot be told from noise (simulated).
    full_density: float = 400
    ridge_density: float = 30
    # How much coarser the grid may get in between, and the points per node below that (simulated).
    most_coarsening: float = 1.5
    sparse_points: float = 3

    # The furrow level. A cell holds a furrow of any common row spacing, and enough points to outvote strays.
    cell_m: float = 1.0
    least_cell_m: float = 0.5
    # A layer is this deep: four deviations of a drone scanner's 2 cm range noise.
    layer_m: float = 0.08
    # It takes one point in so many, within these limits, to make a layer. Strays are under 1 % (simulated).
    layer_one_in: int = 150
    layer_points: tuple[int, int] = (2, 7)
    # A cell this far below nearly all around it holds a cluster of strays (simulated).
    pit_m: float = 0.1
    # With this gravity the cloth's slope changes by 1.5 % a metre: it follows swells and spans plots.
    cloth_gravity: float = 0.2
    # What lies this close to the cloth, or to any other guess at the soil, agrees with it: three deviations.
    agreement_m: float = 0.06
    # The level is centred in a layer whose deviation is held to these limits. A cell has the say of at most
    # so many returns, so that open soil does not outweigh the furrows beside it (simulated).
    centring_m: tuple[float, float] = (0.015, 0.04)
    centring_returns: float = 30

    # Rows. The spacings of row crops and beds, and a cell that samples the narrowest more than twice.
    spacing_m: tuple[float, float] = (0.45, 2.1)
    spectrum_cell_m: float = 0.18
    # Points up to this height show the soil's relief. Those of the canopy count for this much (simulated).
    relief_m: float = 0.35
    canopy_weight: float = 0.3
    # Bends spread a ripple over this many cycles per m (simulated).
    bend_per_m: float = 0.05
    # Twice the spacing is the true one if its ripple has this share of the power (simulated).
    bed_power: float = 0.3
    # The rows' bends are followed over this length (simulated).
    bend_m: float = 0.7

    # Ridges under a crop: steps across one ridge, the range and step of heights, and the least that counts.
    phases: int = 24
    ridge_range_m: tuple[float, float] = (-0.1, 0.7)
    ridge_step_m: float = 0.01
    least_ridge_m: float = 0.04
    # A node holds a crop or a ridge if a return lies this far above the furrows: five deviations.
    covered_m: float = 0.1
    # The furrow takes this share of the row spacing on either side of its middle.
    furrow_phase: float = 0.2
    # Crooked rows blur the soil's layer by this much when they are laid over each other (simulated).
    fold_blur_m: float = 0.018
    # A return's vote for a surface, by its height above it in deviations. Soil is a thin layer with nothing
    # beneath, while foliage gets denser upward (simulated).
    vote_at: tuple[float, ...] = (-6, -4, -2, -1, 0, 1, 2, 3, 4)
    votes: tuple[float, ...] = (-3, -2, 0, 0.7, 1, 0.6, -0.6, -1, 0)
    # The votes that a slope of 1 costs in one step across the ridge (simulated).
    slope_votes: float = 3.0
    # The same for a bend, when guessing what lies where nothing is seen (simulated).
    bend_votes: float = 3.0
    # A ridge under a crop has at least this share of its crest's returns well above it (simulated).
    borne_share: float = 0.1
    # Standard errors by which evidence must stand out from chance.
    significance: float = 2.5

    # Open soil in a laser's cloud. The scatter in deviations up to which a node is thin, and up to which a
    # raised patch is as thin as soil. Real bean rows have 2.5 or more.
    thin: float = 1.5
    thin_as_soil: float = 1.2
    # Loose soil rests at 35 to 45 degrees; the sides of real soybean rows have slopes of 2 or more.
    steepest_soil: float = 1.0
    # A raised patch is soil if this share of its rim joins other soil, or if it is a flat bed (simulated).
    joined_rim: float = 0.15
    # A bed has under this many sides of rim per node, so it is five or more nodes wide. Between ditches it
    # may stand as high as the plateau. Ridges and beds proper are no higher than the last.
    bed_rim: float = 0.5
    plateau_m: float = 1.0
    bed_height_m: float = 0.4
    # A node's few points show this much less than their true scatter, and its slope across adds this share of
    # the rise over one step (simulated).
    small_sample: float = 1.15
    flank_share: float = 0.25
    # No scanner is better than this, and clods are no smaller (real).
    least_noise_m: float = 0.005
    usual_noise_m: float = 0.02
    # A layer that scatters more than this is foliage. Makers state 2 to 4 cm for drone scanners.
    most_noise_m: float = 0.05

    # A row is opaque if this share of its top is thin, and its flanks reach this far from that (simulated).
    opaque_share: float = 0.7
    flank_m: float = 0.2

    # Open soil in a surface. Tillage leaves soil even along the rows: real ridges have slopes under 0.05.
    even_slope: float = 0.13
    even_bend_m: float = 0.015
    even_across_m: float = 0.15
    # Of a patch of soil, at most this share departs from a line a metre long by more than that (simulated).
    billowing_share: float = 0.35
    # A node's neighbours along the row count this much, which only fills nodes without a point.
    surface_sharing: float = 0.02
    # Surfaces that are rougher than this from node to node are foliage (real soil: 2 to 5 mm).
    roughest_soil_m: float = 0.015
    # Photogrammetry smears a crop's foot this far (real: 0.2 to 0.3 m).
    foot_m: float = 0.3
    # A patch of this many m2 is not even by chance (simulated). One this wide is no ditch or wheel track.
    least_patch_m2: float = 1.5
    # The first soil of a field must be a patch of this many m2, or this share of the field (simulated).
    first_patch: tuple[float, float] = (5.0, 0.1)
    wide_m: float = 1.2
    # The lower envelope bends no more than a circle of this radius: by 10 cm over a trial 20 m wide.
    envelope_radius_m: float = 500
    # It rests on one node in so many, for speed.
    envelope_stride: int = 5
    # Where imagery shows this share of plants along a row, the gaps between them are no soil (real potato).
    green_share: float = 0.25
    # Where this share of the nodes is even and gently sloped, they could be a ridge or a bed (simulated).
    strip_share: float = 0.9
    # Heights this close to the terrain so far are soil too (simulated).
    joining_m: float = 0.01
    joining_rounds: int = 2
    # A crest that rises this much between alleys bears plants (real potato: bare ridges vary by less).
    low_row_m: float = 0.02
    # This far from other soil, an even patch is believed without agreeing: half a long plot.
    far_m: float = 3.0
    # A ridge that is seen runs on for this far under the crop, give or take this share of it (simulated).
    ridge_reach_m: float = 7.0
    ridge_share: float = 0.35
    # The share of what may be either ridge or crop that counts as error (simulated).
    doubt_share: float = 0.6

    # The fit to the soil's returns: reach along and across the rows, and expected size (simulated).
    swell_term: tuple[float, float, float] = (0.7, 0.7, 0.02)
    ridge_height_term: tuple[float, float, float] = (1.2, 1.2, 0.2)
    ridge_shift_term: tuple[float, float, float] = (0.6, 0.5, 0.03)
    track_term: tuple[float, float, float] = (1.2, 0.04, 0.012)
    # In a sparse cloud, the relief between its points takes the place of tracks.
    sparse_term: tuple[float, float, float] = (0.25, 0.25, 0.015)
    # The view is widened by this much in each round, to catch soil that the first guess missed (simulated).
    widening_m: tuple[float, ...] = (0.02, 0.011, 0.005)
    # Tukey's biweight ends at this many deviations, which shortens each step by this factor.
    biweight: float = 3.3
    step_gain: float = 1.3
    # Leaves among the soil's returns pull the fit up by this many deviations for each leaf in the band above
    # per soil return, and at most by the second (real beans, simulated low crops).
    leaf_pull: tuple[float, float] = (0.5, 1.1)
    # Evidence of a layer is gathered over this distance, and at this weight over three times it (simulated).
    evidence_m: float = 0.7
    far_evidence: float = 0.25
    # A layer is not the soil if it has this share of its own returns, and this share of all, beneath it.
    beneath_shares: tuple[float, float] = (0.25, 0.01)

    # The lowest returns are tried as soil in windows of these sizes along and across the rows, for beds,
    # terraces and ditches, and for ridges. They must win by so many votes (simulated).
    floor_windows_m: tuple[tuple[float, float], ...] = ((0.6, 0.5), (1.2, 0.0))
    floor_votes: float = 3.2
    # Closer than this many widths of the layer, the fit finds the floor by itself (simulated).
    floor_widths: float = 1.5

    # A second fit follows if this share of the returns had no soil under them in the first (simulated).
    refit_share: float = 0.1
    # So many votes on a ridge's own line halve the doubt about its shape (simulated).
    settling_votes: float = 3.0
    # The error where all the soil's returns lie beneath the terrain: that of a ditch that was missed.
    missed_ditch_m: float = 0.2

    # Spanning gaps. Roughness is measured at this lag, half a common row spacing.
    roughness_lag_m: float = 0.42
    # A ditch or step counts as no rougher than this, like a ridge.
    rough_m: float = 0.1
    # Roughness partly cancels over a plot, and counts for this share (simulated).
    rough_share: float = 0.8
    # A gap's rim may lie in a track or on a ridge, off the soil's level by this share of the relief there.
    rim_share: float = 0.25
    # Land departs from a straight line by this much per m from the nearest soil (real potato field).
    swell_per_m: float = 0.002
    # ... and by this much where there is soil on one side only.
    overhang_per_m: float = 0.015
    # The error where no soil was seen at all: as much as a crop is high.
    unknown_error_m: float = 1.0
    # The least error of a terrain that rests on soil (simulated).
    least_error_m: float = 0.002

    # Two flights. Differences this close together lie on one level, of which it takes so many samples, and
    # this share of those on the commonest level (real potato flights).
    level_m: float = 0.04
    least_samples: int = 8
    level_share: float = 0.1
    # The offset is drawn in cells of this size, and smoothed over two of them: photogrammetry bulges slowly.
    offset_cell_m: float = 2.0
    # Offsets in this range could be grass or a guard crop. Flights with RTK differ by up to 5 cm (real).
    crop_like_m: tuple[float, float] = (0.08, 5.0)
    # Soil shows in both flights if they have fine relief that correlates this well (real potato).
    shared_relief: float = 0.3
    least_relief_m: float = 0.001
    # Soil has moved where, within this distance, a share of it in this range is off the other flight's level.
    # Hilling moves over half, and low plants that pass for soil make up to a fifth (real potato).
    moved_share: tuple[float, float] = (0.25, 0.45)
    moved_reach_m: float = 1.5
    # It takes soil on this share of the ground to tell.
    telling_share: float = 0.05
    # Soil between plants is less sure than that of a bare field, by up to this much (real: smeared feet).
    among_plants_m: float = 0.05

    # Strips. Passes over a tile are this many seconds apart, and cells need so many returns of each.
    pass_gap_s: int = 2
    strip_returns: int = 5
    # The lowest quarter of a cell's returns are soil if they lie within this depth.
    strip_layer_m: float = 0.1


RULES = TerrainRules()
