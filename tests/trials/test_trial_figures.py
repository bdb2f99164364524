"""Long names stay inside a trial's figures."""

import pandas as pd
import pytest
from trial_files import split_plot, with_polygons

import uavlai

TRAIT = "green_cover_of_the_canopy_time_of_fastest_growth_in_days_after_sowing"
NAMES = {"rate": "nitrogen_rate_in_kg_per_hectare", "cultivar": "cultivar_as_named_in_the_book"}


@pytest.mark.parametrize("mapped", [False, True])
def test_no_text_is_cut_off(mapped):
    plots = split_plot().rename(columns={"value": TRAIT, **NAMES})
    plots = with_polygons(plots) if mapped else plots
    days = pd.to_datetime(["2025-06-10", "2025-07-10"])
    table = pd.concat(
        [plots.assign(date=day, **{TRAIT: plots[TRAIT] * day.month}) for day in days], ignore_index=True
    )
    design = {"treatment": NAMES["rate"], "genotype": NAMES["cultivar"], "row": "row", "column": "col"}
    trial = uavlai.trial(table, traits=TRAIT, **design)
    for kind in ("heritability", "trend", "ranking", "curves", "means"):
        figure = trial.figure(kind)
        figure.draw_without_rendering()
        drawn = figure.get_tightbbox()
        assert drawn.min.min() >= -0.01 and (drawn.max <= figure.get_size_inches() + 0.01).all(), kind
