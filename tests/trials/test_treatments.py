"""Treatment means and tests against the analysis of variance."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm
from trial_files import split_plot, with_polygons

import uavlai
from benchmarks.trials import factorial_trial

FACTORIAL = {"treatment": "rate,cultivar", "replicate": "rep", "traits": "value"}
PLACED = FACTORIAL | {"row": "row", "column": "col"}


def mean_squares(table, formula):
    return anova_lm(ols(f"value ~ {formula}", table).fit())["mean_sq"].rename(
        lambda name: name.replace("C(", "").replace(")", "")
    )


@pytest.mark.parametrize("lost", [[], [0, 5, 17, 30]])
def test_complete_blocks_give_the_type_three_tests(lost):
    table = split_plot(whole_spread=0).drop(lost)
    fit = ols("value ~ C(rep, Sum) + C(rate, Sum) * C(cultivar, Sum)", table).fit()
    result = uavlai.trial(table, whole_plot="none", **FACTORIAL)
    np.testing.assert_allclose(result.tests[["df", "f", "p"]], anova_lm(fit, typ=3).iloc[2:5, 1:], 1e-7)
    np.testing.assert_allclose(result.tests["error_df"], fit.df_resid)

    rates = result.means.query("term == 'rate'")
    assert list(rates["rate"]) == ["40", "160", "280"]
    first = fit.t_test("Intercept + C(rate, Sum)[S.40]")
    expected = [first.effect.item(), first.sd.item(), *first.conf_int(0.1)[0]]
    np.testing.assert_allclose(rates[["adjusted", "se", "low", "high"]].iloc[0], expected, 1e-7)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("whole_spread", [0, 1])
@pytest.mark.parametrize("declared", [{"whole_plot": "rate"}, {"block": "rate"}, {"whole_plot": "main"}])
def test_a_split_plot_tests_each_factor_against_its_own_error(seed, whole_spread, declared):
    table = split_plot(seed, whole_spread)
    squares = mean_squares(table, "C(rep) * C(rate) + C(rate) * cultivar")
    errors = squares[["rep:rate", "Residual", "Residual"]].to_numpy()
    tests = uavlai.trial(table.assign(main=table.index // 4), **FACTORIAL, **declared).tests
    np.testing.assert_allclose(tests["f"], squares[["rate", "cultivar", "rate:cultivar"]] / errors, 1e-4)
    np.testing.assert_allclose(tests["error_df"], [6, 27, 27], 1e-4)
    assert tests["lsd"][0] == pytest.approx(stats.t.ppf(0.975, 6) * np.sqrt(2 * errors[0] / 16), 1e-4)


def test_a_latin_square_is_analysed_by_rows_and_columns():
    row, column = np.indices((5, 5)).reshape(2, -1)
    table = pd.DataFrame({"row": row, "col": column, "kind": (2 * row + column) % 5})
    table["value"] = np.random.default_rng(0).normal(row + 0.3 * table["kind"])
    squares = mean_squares(table, "C(row) + C(col) + C(kind)")
    test = uavlai.trial(table, treatment="kind", row="row", column="col").tests.iloc[0]
    assert (test["f"], test["error_df"]) == pytest.approx((squares["kind"] / squares["Residual"], 12), 1e-4)


def test_without_replicates_the_highest_interaction_is_the_error():
    table = split_plot().query("rep == 1")
    squares = mean_squares(table, "C(rate) + cultivar")
    tests = uavlai.trial(table, treatment="rate,cultivar", traits="value").tests
    np.testing.assert_allclose(tests["f"], squares[["rate", "cultivar"]] / squares["Residual"])


def test_an_empty_cell_is_filled_from_main_effects_and_flagged():
    table = split_plot().query("not (rate == 40 and cultivar == 'C3')")
    table["value"] = 0.01 * table["rate"] + table["cultivar"].str[1].astype(int) + 1e-4 * table["value"]
    result = uavlai.trial(table, **FACTORIAL)
    rates = result.means.query("term == 'rate'")
    np.testing.assert_allclose(rates["adjusted"], [1.9, 3.1, 4.3], atol=0.002)
    assert list(rates["qc_flags"].str.contains("empty_cells")) == [True, False, False]
    assert list(result.tests["df"]) == [2, 3, 5]


@pytest.mark.parametrize("replicate", ["rep", None])
def test_whole_plots_are_found_from_the_polygons(replicate):
    result = uavlai.trial(with_polygons(split_plot(seed=4)), **FACTORIAL | {"replicate": replicate})
    assert result.run["trial"]["whole_plots"] == {"rate": 12}
    assert result.tests["error_df"][0] < 10 < result.tests["error_df"][1]


def test_both_factors_of_a_strip_plot_are_found():
    table, random = split_plot(), np.random.default_rng(0)
    for _, rows in table.groupby("rep"):
        table.loc[rows.index, "row"] = (
            4 * rows["rep"] + random.permutation(4)[rows["cultivar"].str[1].astype(int)]
        )
    table["col"] = table.index % 12 // 4
    assert uavlai.trial(table, **PLACED).run["trial"]["whole_plots"] == {"rate": 12, "cultivar": 16}


@pytest.mark.parametrize("stated", [None, "rate,cultivar"])
@pytest.mark.parametrize("serpentine", [False, True])
def test_strips_are_found_without_positions_and_tested_as_in_the_textbook(stated, serpentine):
    table = split_plot()
    orders = table.groupby("rep").head(4)["cultivar"].to_numpy().reshape(4, 1, 4).repeat(3, axis=1)
    orders = orders.reshape(12, 4)
    orders[1::2] = orders[1::2, :: -1 if serpentine else 1]
    table["cultivar"] = orders.ravel()
    tests = uavlai.trial(table, whole_plot=stated, **FACTORIAL).tests.set_index("term")
    assert tests["error_df"][["rate", "cultivar"]].tolist() == pytest.approx([3 * 2, 3 * 3])


def test_plots_that_were_randomised_singly_have_no_whole_plots():
    table = split_plot()
    table["col"] = np.concatenate([np.random.default_rng(seed).permutation(12) for seed in range(4)])
    assert uavlai.trial(table, **PLACED).run["trial"]["whole_plots"] == {}


def test_undeclared_whole_plots_without_positions_are_flagged():
    tables = (split_plot(0, spread)[["rep", "rate", "cultivar", "value"]] for spread in (0, 2))
    ordered = (table.sort_values(["rep", "rate"]) for table in tables)
    flags = [uavlai.trial(table, **FACTORIAL).tests["qc_flags"][0] for table in ordered]
    assert flags == ["", "whole_plots_suspected"]


def test_whole_plots_are_found_from_the_order_of_a_field_book_but_not_of_a_sorted_one():
    book = factorial_trial(3, 4, 4, True, np.random.default_rng(0)).drop(columns=["row", "col"])
    book = book.assign(plot_id=book.index + 1, value=np.random.default_rng(1).normal(size=len(book)))

    def error_df(table, **options):
        return round(uavlai.trial(table, treatment="a,b", replicate="rep", **options).tests["error_df"][0])

    ordered = book.sort_values(["rep", "a", "b"])
    assert error_df(book) == error_df(ordered) == 6
    assert round(uavlai.trial(book, treatment="a", replicate="rep", traits="value").tests["error_df"][0]) == 6
    assert error_df(ordered.drop(columns="plot_id")) == error_df(book, whole_plot="none") == 33
    # Twelve whole plots less three levels, or 48 plots less twelve combinations.
    for table, df in ((book, 9), (ordered.drop(columns="plot_id"), 36)):
        assert round(uavlai.trial(table, treatment="a,b", traits="value").tests["error_df"][0]) == df


def test_an_effect_that_whole_plots_would_explain_is_flagged_until_the_user_says():
    table = pd.DataFrame(np.indices((3, 2, 4)).reshape(3, -1).T, columns=["rep", "a", "b"])
    # Sums of squares: 6 for a, 1 for replicates by a, and 4 left. F is 16.8 on 14 df, but 12 on 2.
    sign = 2 * table["a"] - 1
    table["value"] = sign / 2 + (table["rep"] - 1) * (sign / 4 + (-1) ** table["b"] / 2)
    options = {"treatment": "a,b", "replicate": "rep"}
    tests = uavlai.trial(table, **options).tests
    assert tests["f"][0] == pytest.approx(16.8)
    assert tests["qc_flags"].tolist() == ["whole_plots_suspected", "", ""]
    assert not uavlai.trial(table, whole_plot="none", **options).tests["qc_flags"].any()


def test_a_level_called_na_is_kept_if_it_has_its_full_share_of_plots():
    table = split_plot().astype({"rate": str}).replace({"rate": {"40": "NA"}})
    assert "NA" in set(uavlai.trial(table, **FACTORIAL).means["rate"])


def test_spellings_that_look_the_same_are_one_level():
    table = split_plot().replace({"cultivar": {"C0": "Désirée 2"}})
    table.loc[table["cultivar"].eq("Désirée 2").idxmax(), "cultivar"] = "De\u0301sire\u0301e\xa02"
    assert uavlai.trial(table, **FACTORIAL).means.query("term == 'cultivar'")["plots"].tolist() == [12] * 4


def test_a_treatment_that_covers_whole_replicates_is_tested_against_them():
    table = split_plot()
    table["rep"] = table.index // 4
    squares = mean_squares(table.assign(within=table.index // 12), "C(rate) + C(rate):C(within)")
    test = uavlai.trial(table, **FACTORIAL).tests.iloc[0]
    assert (test["f"], test["error_df"]) == pytest.approx((squares.iloc[0] / squares.iloc[1], 9), 1e-4)


def test_a_treatment_in_one_area_is_not_tested():
    table = split_plot()
    table["col"] = table["rate"] // 30 + table.index % 4
    result = uavlai.trial(table, **PLACED | {"replicate": None})
    assert list(result.tests["p"].isna()) == [True, False, False]
    assert "one_area" in result.tests["qc_flags"][0]
    with pytest.raises(uavlai.InputError, match="cannot separate rate from position"):
        uavlai.trial(table, **PLACED | {"replicate": None, "treatment": "rate"})


def test_genotypes_are_averaged_over_the_treatments():
    table = split_plot(whole_spread=0)
    table["value"] += 3 * ((table["rate"] == 40) & (table["cultivar"] == "C1"))
    result = uavlai.trial(table, genotype="cultivar", treatment="rate", replicate="rep", traits="value")
    error = mean_squares(table, "C(rep) + C(rate) * cultivar")["Residual"]
    np.testing.assert_allclose(result.genotypes["blue"], table.groupby("cultivar")["value"].mean())
    np.testing.assert_allclose(result.genotypes["blue_se"], np.sqrt(error / 12), 1e-4)
    assert list(result.tests["term"]) == ["cultivar", "rate", "cultivar:rate"]


def test_whole_plots_that_were_not_repeated_leave_the_other_factor_its_test():
    table = split_plot().query("rep == 1")
    squares = mean_squares(table, "C(rate) + cultivar")
    tests = uavlai.trial(table, treatment="rate,cultivar", whole_plot="rate", traits="value").tests
    np.testing.assert_allclose(tests["f"], [np.nan, squares["cultivar"] / squares["Residual"]])
