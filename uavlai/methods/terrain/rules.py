"""Every constant of the terrain code, with its unit and origin.

"Simulated" marks a value chosen on simulated fields, and "real" one read off the public bean, soybean and
potato flights. Lengths are in metres, and slopes in metres per metre. A deviation is the standard deviation
of the soil's returns.
"""


class TerrainRules:
    """By step: for a laser's cloud, for a surface made from photographs, and for joining two flights."""

    # The grid. Real ridges are 0.6 m or more apart, and take about eight nodes to draw.
    along_m: float = 0.2
    across_m: float = 0.07
    # Points per m2 that fill such a grid, and below which ridges cannot be told from noise (simulated).
    full_density: float = 400
    ridge_density: float = 30
    # How much coarser the grid may get in between, and the points per node below that (simulated).
    most_coarsening: float = 1.5
    sparse_points: float = 3
    # It coarsens in steps of this size, so that neighbouring tiles mostly have one grid.
    coarsening_step: float = 0.25

    # A raster's cell is at least about this share of the spacing of the points, or nearly all would be empty.
    raster_spacings: float = 0.5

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
    # The land's plane has this share of the cells beneath it, and is found in so many rounds. So many of each
    # cell's lowest points are searched for a layer. The cloth is the stiffest of Zhang et al. 2016.
    plane_quantile: float = 0.25
    plane_rounds: int = 8
    lowest_tried: int = 9
    cloth_rigidness: int = 3
    # Swells that the cloth spanned join it in so many rounds (simulated).
    swell_rounds: int = 2
    # The level lies this many deviations below the middle of the soil's returns (simulated).
    level_deviations: float = 1.0

    # The cloth filter, with the values of its authors' program. A particle starts this far below the lowest
    # point, loses this share of its speed in each of at most so many steps, and closes this share of the gap
    # to a neighbour. The cloth is at rest when it moves by under this share of its gravity.
    cloth_start_m: float = 0.05
    cloth_damping: float = 0.01
    cloth_steps: int = 500
    cloth_pull: float = 0.3
    cloth_at_rest: float = 1 / 7
    # The speed gained in one step by the filter on its own. The authors' 0.036 m leaves it short of hilltops.
    filter_gravity: float = 0.07
    # Slope smoothing follows steps up to the authors' height, for so many cells (real ISPRS samples).
    slope_step_m: float = 0.3
    slope_rounds: int = 10
    # Strays are sought in cells of so many particles, and lie so many spacings deep (real ISPRS samples).
    pit_cell: int = 6
    pit_depth: float = 2.0

    # Steps and ditches. The tread of a terrace is at least this wide, which few beds are.
    tread_m: float = 1.5
    # The cloth has missed the soil if it is this far off, and a tread ends at a break of this height. The
    # cloth must touch this share of a tread (simulated).
    sag_m: float = 0.05
    tread_break_m: float = 0.04
    touched_share: float = 0.1
    # A cell below the cloth is in a ditch, and no stray, if those that are too sum to this under a bell of
    # one cell. A line of cells sums to 2.
    ditch_cells: float = 1.9
    # The land's usual slope is read on about so many lines of nodes each way.
    tilt_lines: int = 24

    # Rows. The spacings of row crops and beds, and a cell that samples the narrowest more than twice.
    spacing_m: tuple[float, float] = (0.45, 2.1)
    spectrum_cell_m: float = 0.18
    # Points up to this height show the soil's relief. Those of the canopy count for this much (simulated).
    relief_m: float = 0.35
    canopy_weight: float = 0.3
    # Bends spread a ripple over this many cycles per m (simulated).
    bend_per_m: float = 0.05
    # Its peak is averaged over so many, and its direction rounded to so many radians: 1 cm in 5 m.
    peak_per_m: float = 0.125
    angle_step: float = 0.002
    # A ripple is what departs from the mean over this distance, half a narrow spacing (simulated).
    ripple_mean_m: float = 0.36
    # Twice the spacing is the true one if its ripple has this share of the power (simulated).
    bed_power: float = 0.3
    # Bends are read over so many m and rows, near and far. The far reading has this weight (simulated).
    bend_reaches: tuple[tuple[float, float], ...] = ((0.5, 0.85), (2.1, 1.4))
    far_bend: float = 0.15
    # A node likely shows soil if it is the lowest within this distance along its row (simulated).
    row_floor_m: float = 0.6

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
    slope_votes: float = 1.5
    # The same for a bend, when guessing what lies where nothing is seen (simulated).
    bend_votes: float = 3.0
    # A return on a bare ridge has so many votes for the shape under the crop, and all in one step so many.
    # This share of a height that only they support is its error, as with `ridge_off_share`.
    open_ridge_votes: tuple[float, float] = (0.1, 15.0)
    assumed_share: float = 0.15
    # A ridge under a crop has at least this share of its crest's returns well above it (simulated).
    borne_share: float = 0.1
    # The crest is this upper share of a ridge's height.
    crest_share: float = 1 / 3
    # Standard errors by which evidence must stand out from chance.
    significance: float = 2.5

    # Open soil in a laser's cloud. The scatter in deviations up to which a node is thin, and up to which a
    # raised patch is as thin as soil. Real bean rows have 2.5 or more.
    thin: float = 1.5
    thin_as_soil: float = 1.2
    # A node's two neighbours along the row count this much towards its surface (simulated).
    node_sharing: float = 0.5
    # Loose soil rests at 35 to 45 degrees; the sides of real soybean rows have slopes of 2 or more.
    steepest_soil: float = 1.0
    # A raised patch is soil if this share of its rim joins other soil, or if it is a flat bed (simulated).
    joined_rim: float = 0.15
    # A bed has under this many sides of rim per node, so it is five or more nodes wide. Between ditches it
    # may stand as high as the plateau. It covers at least so many m2 (simulated).
    bed_rim: float = 0.5
    plateau_m: float = 1.0
    least_patch_m2: float = 1.5
    # A node's few points show this much less than their true scatter, and its slope across adds this share of
    # the rise over one step (simulated).
    small_sample: float = 1.15
    flank_share: float = 0.25
    # No scanner is better than this, and clods are no smaller (real).
    least_noise_m: float = 0.005
    usual_noise_m: float = 0.02
    # A layer that scatters more than this is foliage. Makers state 2 to 4 cm for drone scanners.
    worst_scanner_m: float = 0.04
    most_noise_m: float = 0.05

    # Mats. The scatter of the returns is averaged over this distance, if this share of it is in view and has
    # at most this slope. A mat's variance is greater by this share, and it lies this high (all simulated).
    mat_reach_m: float = 0.6
    mat_seen_share: float = 0.35
    mat_slope: float = 0.5
    mat_scatter: float = 0.25
    least_mat_m: float = 0.015
    # No node counts for more than this many times the usual variance (simulated).
    mat_most_scatter: float = 3.0

    # Grass. The soil under the crop is fitted on its own in so many rounds, which takes so many returns. It
    # then scatters by under this share of the tile's noise (all simulated).
    grass_fits: int = 4
    least_soil_returns: int = 300
    thinner_soil: float = 0.75
    # Open ground is thick where this share of the nodes scatter so many times as much. It is grass if that
    # holds for the same share of all open ground (simulated).
    grass_share: float = 0.3
    thick_grass: float = 1.35

    # A bank that crosses the rows is at most this wide (simulated).
    bank_width_m: float = 0.6

    # A row is opaque if this share of its top is thin, and its flanks reach this far from that (simulated).
    opaque_share: float = 0.7
    flank_m: float = 0.2

    # The fit to the soil's returns. It uses those within this height of their node's lowest, which reaches
    # the top of the leaf bands, and on open soil only so many to a node (simulated).
    low_returns_m: float = 0.22
    open_returns: float = 1.5
    # The layer is widened by so much, and corrections reach so far: first to catch soil that the guess
    # missed, and then in each round of the fit (simulated).
    catching_m: tuple[float, float] = (0.025, 2.5)
    fit_rounds_m: tuple[tuple[float, float], ...] = ((0.012, 0.9), (0.005, 0.7))
    # The expected corrections of the level, of the ridges' height as a share, and of their place (simulated).
    level_off_m: float = 0.015
    ridge_off_share: float = 0.15
    ridge_aside_m: float = 0.04
    # The reach of tracks along and across the rows, and their expected depth (simulated).
    track_term: tuple[float, float, float] = (1.2, 0.04, 0.009)
    # In a sparse cloud, the relief between its points takes the place of tracks.
    sparse_term: tuple[float, float, float] = (0.25, 0.25, 0.015)
    # Tukey's biweight ends at this many deviations, which shortens each step by this factor.
    biweight: float = 3.3
    step_gain: float = 1.5
    # The noise is measured on the returns down to this many deviations below the soil, which are nearly all.
    noise_widths: float = 4.0
    # Leaves are counted in three bands between these deviations above the soil. The upper two are together as
    # wide as the biweight. Each starts from so many leaves per deviation, so that their ratios are steady.
    leaf_bands: tuple[float, float, float, float] = (1.2, 2.7, 4.6, 6.5)
    few_leaves: float = 3.0
    # Foliage that is as dense down to the soil pulls the fit up by this many deviations for each leaf in the
    # upper bands per soil return, and at most by the second. Leaves are counted this far along the row
    # (simulated).
    leaf_pull: tuple[float, float] = (1.0, 0.9)
    leaves_along_m: float = 1.4

    # Evidence of a layer is gathered over this distance, and at this weight over the longer one (simulated).
    evidence_m: float = 0.7
    far_evidence: float = 0.25
    far_evidence_m: float = 1.75
    # A layer is not the soil if it has this share of its own returns, and this share of all, beneath it.
    beneath_shares: tuple[float, float] = (0.25, 0.01)
    # Gaps are spanned from the nodes that have a return of this weight in the layer: within 1.8 deviations.
    anchor_weight: float = 0.5

    # The lowest returns are tried as soil in windows of these sizes along and across the rows: for wide beds,
    # and for tracks and ridges. They must win by so many votes (simulated).
    bed_floor_m: tuple[float, float] = (1.5, 1.5)
    track_floor_m: tuple[float, float] = (1.6, 0.2)
    floor_votes: float = 2.8
    # Two surfaces closer than this many widths of the layer are one to the fit (simulated).
    floor_widths: float = 1.5

    # The fit is made again, up to so often, if spans moved the terrain at more than this share of the returns
    # (simulated).
    most_fits: int = 2
    refit_moved_share: float = 0.004
    # Imagery is read if this share of the returns has no soil under them (simulated).
    hidden_share: float = 0.1
    # The fit draws on neighbouring lines too, and so has this share of one line's variance (simulated).
    noise_share: float = 0.09
    # A span's errors partly cancel over a plot, and count for this share (simulated).
    gap_share: float = 0.5
    # The errors of single nodes partly cancel in a plot's percentiles, and count for this share (simulated).
    node_share: float = 0.7
    # The grid draws a bend of this size across the rows. This share of any more is its error (simulated).
    drawn_bend_m: float = 0.04
    edge_share: float = 0.4
    # So many votes on a ridge's own line halve the doubt about its shape (simulated).
    settling_votes: float = 3.0

    # Strays lie so many deviations and m below the soil. Or they float above this share of the points around
    # them, across three empty layers of this many m (simulated).
    stray_deviations: float = 5.0
    stray_m: float = 0.1
    below_strays: float = 0.9
    stray_layer_m: float = 0.25

    # The plant threshold. Clods and stones reach this high, however precise the sensor.
    least_threshold_m: float = 0.025
    # Leaves are counted in two bands between these deviations above the soil. At the soil they are this much
    # as dense, times this power of the bands' ratio (simulated).
    threshold_bands: tuple[float, float, float] = (2.0, 3.25, 6.0)
    leaves_at_soil: tuple[float, float] = (0.85, 1.3)
    # A shoulder is sought in four bands above the threshold, each of so many deviations (simulated).
    shoulder_deviations: float = 1.25
    # The leaves within the soil's scatter are only estimated, to those in so many deviations (simulated).
    unsure_leaves: float = 0.6
    # The fit hides part of its own error, which is this many times what the returns still show (simulated).
    misfit_gain: float = 2.0

    # Spanning gaps. Roughness is measured at this lag, half a common row spacing.
    roughness_lag_m: float = 0.42
    # A ditch or step counts as no rougher than this, like a ridge.
    rough_m: float = 0.1
    # Roughness partly cancels over a plot, and counts for this share (simulated).
    rough_share: float = 0.8
    # Land departs from a straight line by this much per m from the nearest soil (real potato field).
    swell_per_m: float = 0.002
    # Beyond this distance its variance grows one power faster (real potato field).
    swell_length_m: float = 3.0
    # Where there is soil on one side only, it departs by this much per m.
    overhang_per_m: float = 0.015
    # The error where no soil was seen at all: as much as a crop is high.
    unknown_error_m: float = 1.0
    # The least error of a terrain that rests on soil (simulated).
    least_error_m: float = 0.002

    # Moved soil. A laser's soil is sure within this error, and is compared with a bare flight over this
    # distance.
    sure_soil_m: float = 0.02
    hilling_reach_m: float = 1.0
    # Two flights over the same soil differ by up to this much: clods, settling and pixels (simulated).
    same_soil_m: float = 0.012
    # Over a plot most of that cancels, and this much is left (simulated).
    bare_flight_error_m: float = 0.004

    # Strips. Passes over a tile are this many seconds apart, and cells need so many returns of each.
    pass_gap_s: int = 2
    strip_returns: int = 5
    # The lowest quarter of a cell's returns are soil if they lie within this depth.
    strip_layer_m: float = 0.1
    # More strips than this in one tile are no strips, but IDs used for something else. So many cells are
    # plenty.
    most_strips: int = 32
    strip_cells: int = 2000
    # No offset is known better than heights are stored.
    least_strip_error_m: float = 0.001
    # Shifts to the side are measured on about so many points of a tile, of which so many must lie where
    # strips overlap. Those within this height of the terrain count as soil (simulated).
    shift_points: int = 8000
    least_shared_points: int = 200
    shifted_soil_m: float = 0.1
    # A strip is expected to be off by about this much: a boresight error of 0.15 degrees from 40 m.
    usual_shift_m: float = 0.1
    # Shifts must stand out by so many standard errors, and explain this much of the soil's scatter
    # (simulated).
    shift_errors: float = 6.0
    least_shift_gain_m: float = 0.005
    # The terrain is found again after each of at most so many shifts, since a blurred one understates them.
    shift_rounds: int = 2

    # Surfaces made from photographs. The grid along and across the rows has three nodes in a narrow alley,
    # and eight over a narrow ridge.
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
    # A slope outside the plots has this share of a vote, so that rows outvote terraces (simulated).
    unsown_votes: float = 0.25
    # The heights give a direction that is off by up to this many radians (real potato: slanted alleys).
    direction_error: float = 0.03
    # Farther from a side of the plots, it holds if the heights change by under this share as much over this
    # distance (simulated).
    clearly_straighter: float = 0.95
    direction_lag_m: float = 2.0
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
    # Clods that imagery shows to be bare may be this rough (simulated).
    roughest_clods_m: float = 0.018
    # Clods aside, bends of bare soil over twice the first length differ by up to the second (real potato: 4
    # to 6 mm). A sward is about so many times as high as its excess (simulated).
    sward_patch_m: float = 0.6
    tilled_bend_m: float = 0.006
    sward_bends: float = 7.0
    # By chance it reads higher, by a share of up to this length over the root of the soil's area (simulated).
    patchy_chance_m: float = 2.0
    # Alleys are overgrown if this share of the soil among the plots lies clearly below them (simulated).
    sunken_share: float = 0.3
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
    # A crop is at the seedling stage if its plants cover this share of the plots, which clods do not (real
    # bare potato ridges: none), and half of that is under this height: twice the usual plant threshold.
    seedling_cover: float = 0.005
    seedling_m: float = 0.1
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
    # This share of a floor's likely lift is taken off the crests that it shows (simulated).
    crest_lift: float = 0.7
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
    # This share of a furrow's lift comes from blur, and the rest from leaves (simulated).
    blurred_lift: float = 0.5
    # Ridges are doubtful, and certain, when they are so many times as high as the lift (simulated).
    real_ridge: tuple[float, float] = (0.5, 1.5)
    # In between, this share of their height is at stake (simulated).
    doubtful_error: float = 0.63
    # This share of the crests' scatter counts as error (simulated).
    ridge_error: float = 0.5
    # So does this share of their scatter beyond twice the plough's, which comes from leaves (simulated).
    ragged_error: float = 0.4
    # Ridges that are carried on from an alley come out too low by 2.5 %, and their unseen ups and downs add
    # to the tallest plants. Together that is this share of their height (simulated).
    crest_shortfall: float = 0.045

    # Overgrowth. Ground is rough where this share of the nodes bend by so many times the soil's median. By
    # chance, a twentieth do.
    rough_ground_share: float = 0.3
    rough_bends: float = 3.0
    # Weeds and guard rows fringe a trial for about two rows. The soil beyond is enough to go by if it is this
    # share of all (simulated).
    fringe_m: float = 1.6
    outer_share: float = 0.25
    # Paths are judged on lines this far apart, which is four to a narrow ridge.
    path_step_m: float = 0.14
    # Paths are lifted if under this share is clear at the rim. Their lift varies by the next (simulated).
    clear_rim_share: float = 0.25
    path_lift_share: float = 0.4
    # Blur alone raises furrows by up to this share of the ridges' height. Those that lie higher by the next
    # are overgrown, and under more than the last the soil's level no longer shows (simulated).
    blur_share: float = 0.3
    overgrown_m: tuple[float, float] = (0.03, 0.3)
    # Relief in the alleys is no ridges, and surely is, at these correlations. Simulated weeds reach 0.4, and
    # simulated ridges 0.8 or more.
    regular_ridges: tuple[float, float] = (0.35, 0.55)

    # Swards. Roughness is averaged over this distance. The smoothest soil is this share of all. Other soil
    # is up to the first times as rough, and a sward at least the second (all simulated).
    sward_reach_m: float = 0.7
    smoothest_share: float = 0.1
    sward_roughness: tuple[float, float] = (1.3, 1.6)
    # A step this high shows among clods (simulated). Nobody builds a terrace lower than the second (assumed).
    least_step_m: float = 0.03
    least_terrace_m: float = 0.2

    # Beds that end with their plots. Their tops lie at one level, which holds this share of the plots,
    # and so many times as much as lies just above or below it (all simulated).
    shelf_share: float = 0.1
    shelf_lead: float = 2.5
    # Plants stand above that level on this share of the plots, or it may be the top of an even crop.
    shelf_plants: float = 0.01
    # Under a closed crop, their ends are sought on so many lines, which reach this far before and after the
    # last open soil, in steps as fine as a drone's pixels.
    end_sections: int = 150
    end_section_m: tuple[float, float] = (0.3, 0.6)
    end_step_m: float = 0.02
    # A crop's wall has this slope (real soybean), and is sharp if it gains half its height in this distance.
    crop_slope: float = 2.0
    sharp_wall_m: float = 0.06
    # Low leaves make a ramp of up to 5 cm before such a wall (simulated).
    least_shoulder_m: float = 0.065

    # Knolls. The narrowest has this radius (simulated).
    knoll_m: float = 0.8
    # A stand keeps this share of its height. Its top bulges if it departs by so many deviations of its plants
    # (real potato), and the knoll is so many times as high as what is left of that (simulated).
    stand_share: float = 0.7
    bulge_deviations: float = 3.0
    bulge_gain: float = 2.0

    # Bridges. The land's swell is its bend at this lag, and at least the next (real potato).
    swell_lag_m: float = 1.0
    least_swell_m: float = 0.0005
    # The deviation is this many times the bends' lower quartile (simulated; 3.1 if they were normal).
    swell_gain: float = 1.65
    # The bank of a terrace or a ditch is at most this wide.
    bank_m: float = 0.9
    # A gap borrows its shape from about this width of soil, which halves its variance from this far off.
    lender_m: float = 2.0
    alike_m: float = 3.0
    # The two sides quarrel when their shapes differ by this much, and this share of it is error (simulated).
    quarrel_m: float = 0.04
    quarrel_share: float = 0.3
    # A bank's rise is unsure by this share (simulated).
    bank_share: float = 0.035

    # Two flights. Differences this close together lie on one level, of which it takes so many samples, and
    # this share of those on the commonest level (real potato flights).
    level_m: float = 0.04
    least_samples: int = 8
    level_share: float = 0.1
    # The offset is drawn in cells of this size, and smoothed over two of them: photogrammetry bulges slowly.
    offset_cell_m: float = 2.0
    # Samples are all soil if this share lies within half a level of one dome (simulated).
    dome_share: float = 0.9
    # Two flights usually differ by a tilt and a dome of about this height (real potato flights).
    usual_dome_m: float = 0.1
    # The offset's least error (simulated).
    least_offset_error_m: float = 0.001
    # Offsets in this range could be grass or a guard crop. Flights with RTK differ by up to 5 cm (real).
    crop_like_m: tuple[float, float] = (0.08, 5.0)
    # Soil shows in both flights if they have fine relief that correlates this well (real potato).
    shared_relief: float = 0.2
    least_relief_m: float = 0.001
    # So many m2 of soil among the plots move a bare flight halfway to it: two nodes across a short alley.
    floor_say_m2: float = 0.3
    # Smearing lifts such soil by about this much (simulated).
    floor_smear_m: float = 0.004
    # Ridges have grown or settled if that moves the soil by this much. Clods alone do less (simulated).
    least_growth_m: float = 0.005
    # Single ridges depart from the common change by this share of it (real potato).
    growth_error: float = 0.3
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


RULES = TerrainRules()
