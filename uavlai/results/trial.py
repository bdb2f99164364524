"""The layers of a trial's analysis, and the order in which its traits are shown."""

import pandas as pd

from uavlai.results.headlines import MOST_TELLING
from uavlai.results.result import Result

SUMMARY, GENOTYPES, MEANS, TESTS = "trait_summary", "genotypes", "means", "tests"
# The endings of the columns that follow each trait in the table of plots.
PARTS = {
    "trend": "What the plot's position adds: the smooth trend, replicate, block, row and column",
    "corrected": "The value less the trend",
    "residual": "What the model leaves unexplained",
    "outlier": "Whether the residual is too large for chance",
}


def rows_of(layer: pd.DataFrame, trait: str, date: pd.Timestamp) -> pd.DataFrame:
    """A layer's rows for a trait and date. NaT picks those without a date."""
    return layer[(layer["trait"] == trait) & layer["date"].isin([date])]


def leading_traits(result: Result) -> pd.DataFrame:
    """The summary's rows that were analysed, the most telling first.

    Predictions lead, then cover, height and the like, then the rest. Within each comes first the most
    heritable or, without genotypes, the one with the clearest treatment effect.
    """
    traits = result.layers[SUMMARY].dropna(subset="plots")
    strength = traits["heritability"]
    if GENOTYPES not in result.layers:
        least = result.layers[TESTS].groupby(["trait", "date"], dropna=False)["p"].min().reset_index()
        strength = -traits.merge(least, how="left")["p"].set_axis(traits.index)
    usual = traits["trait"].str.endswith("_pred") * 2 + traits["trait"].isin(MOST_TELLING)
    order = pd.DataFrame({"usual": usual, "strength": strength})
    return traits.loc[order.sort_values(["usual", "strength"], ascending=False).index]
