"""Genotype values against the textbook, dense algebra, SpATS and known truth."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline
from trial_files import varieties

import uavlai
from uavlai.trials import reml
from uavlai.trials.matrix import ModelMatrix, Term, indicators
from uavlai.trials.mixed_model import MixedModel, Response
from uavlai.trials.splines import cubic_basis

PLAIN = {"genotype": "entry_name", "replicate": "rep", "traits": "value"}
PLACED = PLAIN | {"row": "row", "column": "col"}


def test_complete_blocks_give_the_textbook_result():
    table = varieties()
    cells = table.pivot(index="entry_name", columns="rep", values="value")
    means, (count, replicates) = cells.mean(axis=1), cells.shape
    left = cells.sub(means, axis=0) - cells.mean() + means.mean()
    error, between = (left**2).sum(axis=None) / (count - 1) / (replicates - 1), replicates * means.var()
    heritability = 1 - error / between

    result = uavlai.trial(table, **PLAIN)
    found, trait = result.genotypes.set_index("genotype").loc[means.index], result.traits.iloc[0]
    assert trait["heritability"] == pytest.approx(heritability, 1e-6)
    assert trait["var_residual"] == pytest.approx(error, 1e-6)
    assert trait["var_genotype"] == pytest.approx((between - error) / replicates, 1e-6)
    np.testing.assert_allclose(found[["mean", "blue"]], np.c_[means, means])
    np.testing.assert_allclose(found["blue_se"], np.sqrt(error / replicates))
    np.testing.assert_allclose(found["blup"], means.mean() + heritability * (means - means.mean()), 1e-6)
    assert list(found["rank"]) == list(means.rank(ascending=False))


@pytest.mark.parametrize(("genotypes", "variances"), [(10, 0), (20, 1), (40, 5)])
def test_a_trend_has_only_as_many_variances_as_the_replicates_support(genotypes, variances):
    result = uavlai.trial(varieties(genotypes // 5, 10, genotypes), **PLACED)
    assert result.traits.columns.str.startswith("var_smooth").sum() == variances


def test_rows_that_may_be_samples_of_one_plot_are_flagged_until_the_plots_are_named():
    first = varieties()
    table = pd.concat([first, first.assign(value=first["value"] + 0.1)])
    unnamed = uavlai.trial(table.drop(columns="plot"), **PLAIN)
    assert unnamed.traits["qc_flags"].item() == "subsamples_suspected"
    assert uavlai.trial(table, **PLAIN).traits["plots"].item() == 72


def test_two_traits_in_one_column_are_not_averaged():
    table = pd.concat([varieties().assign(variable=name) for name in ("yield", "height")])
    with pytest.raises(uavlai.InputError, match="Name the column of readings value"):
        uavlai.trial(table.rename(columns={"value": "y"}), genotype="entry_name", traits="y")


def test_a_plot_that_is_far_too_late_is_an_outlier_though_no_flight_saw_it():
    table = varieties()
    table.loc[5, ["value", "value_after"]] = np.nan, 40
    assert np.flatnonzero(uavlai.trial(table, **PLAIN).table["value_outlier"]).tolist() == [5]


@given(st.integers(0, 999), st.sampled_from([12, 150]))
def test_the_fit_is_the_peak_of_the_likelihood_written_out(seed, count):
    random = np.random.default_rng(seed)
    groups = np.r_[np.arange(count), random.integers(0, count, 30)]
    plots = len(groups)
    X, Z = np.c_[np.ones(plots), random.normal(size=plots)], random.normal(size=(plots, 5))
    blocks, genotypes = indicators(random.integers(0, 6, plots)), indicators(groups)
    y = Z @ random.normal(size=5) + genotypes @ random.normal(size=count) + random.normal(size=plots)
    matrix = ModelMatrix([Term("x", X, random=False), Term("z", Z), Term("block", blocks)])
    model = MixedModel(matrix, groups, plots)
    parts = [Z @ Z.T, (blocks @ blocks.T).toarray(), (genotypes @ genotypes.T).toarray()]

    def dense(ratios):
        inverse = np.linalg.inv(np.eye(plots) + np.tensordot(ratios, parts, 1))
        P = inverse - inverse @ X @ np.linalg.solve(X.T @ inverse @ X, X.T @ inverse)
        logs = np.linalg.slogdet(X.T @ inverse @ X)[1] - np.linalg.slogdet(inverse)[1]
        return (plots - 2) * np.log(y @ P @ y / (plots - 2)) + logs, P @ y

    fit = reml.fit(model, Response(model, y))
    deviance, residuals = dense(fit.solution.ratios)
    assert fit.converged
    assert fit.solution.deviance == pytest.approx(deviance, abs=1e-5)
    np.testing.assert_allclose(fit.solution.project(y[:, None])[:, 0], residuals, atol=1e-7)
    for step in (*np.eye(3), *-np.eye(3)):
        assert dense((fit.solution.ratios + 0.02 * step).clip(0))[0] > deviance - 1e-4


def test_the_basis_is_scipys():
    position = np.linspace(3, 17, 50)
    knots = 3 + 14 / 8 * np.arange(-3, 12)
    np.testing.assert_allclose(
        cubic_basis(position, 8), BSpline.design_matrix(position, knots, 3).toarray(), atol=1e-12
    )


@pytest.mark.parametrize(
    "name", ["gilmour.serpentine", "stroup.nin", "kempton.slatehall", "burgueno.unreplicated"]
)
def test_public_trials_agree_with_spats(name, real_data):
    folder = real_data / "trials"
    table, theirs = (
        pd.read_csv(folder / f"{name}.csv"),
        pd.read_csv(folder / f"{name}.spats.csv", index_col=0),
    )
    result = uavlai.trial(
        table, genotype="genotype", row="row", column="col", replicate="rep" if "rep" in table else None
    )
    summary = pd.read_csv(folder / "spats-summary.csv", index_col=0).loc[name]
    assert result.traits["heritability"].item() == pytest.approx(summary["heritability"], abs=0.002)
    ours = result.genotypes.set_index("genotype").loc[theirs.index]
    np.testing.assert_allclose(ours[["blue", "blup"]], theirs[["blue", "blup"]], 0.002)
    assert (ours[["blue_se", "blup_se"]] / theirs[["blue_se", "blup_se"]]).stack().between(0.999, 1.065).all()


def test_a_line_of_incomplete_blocks_agrees_with_lme4(real_data):
    result = uavlai.trial(
        real_data / "trials/john.alpha.csv",
        genotype="genotype",
        replicate="rep",
        block="block",
        row="row",
        column="col",
    )
    theirs = pd.read_csv(real_data / "trials/john.alpha.lme4.csv")
    np.testing.assert_allclose(result.genotypes[["blue", "blue_se"]], theirs[["blue", "blue_se"]], 1e-4)


@pytest.mark.parametrize("shape", [(8, 9), (72, 1), (2, 36)])
def test_the_trend_is_found_and_taken_out(shape):
    table = varieties(*shape)
    table["value"] += (extra := 2 * np.sin(table["row"] / 6) * (shape[1] == 1))
    result = uavlai.trial(table, **PLACED)
    found = result.genotypes.set_index("genotype")
    true = table.groupby("entry_name")["true"].first()
    assert (found["blue"] - true).std() < min(0.4, (found["mean"] - true).std())
    assert result.table["value_trend"].corr(table["soil"] + extra) > 0.9
    np.testing.assert_allclose(result.table["value_corrected"] + result.table["value_trend"], table["value"])


def test_order_unit_and_offset_change_nothing():
    table = varieties()
    first = uavlai.trial(table, **PLACED).genotypes
    second = uavlai.trial(
        table.assign(value=1e4 + table["value"] / 1000).sample(frac=1, random_state=0), **PLACED
    ).genotypes
    np.testing.assert_allclose((second["blup"] - 1e4) * 1000, first["blup"], 1e-5)
    np.testing.assert_allclose(second["blue_se"] * 1000, first["blue_se"], 1e-4)


def test_missing_plots_are_as_if_not_listed():
    table = varieties()
    lost = (table["entry_name"] == "G3") | (table.index % 11 == 0)
    blank = uavlai.trial(table.assign(value=table["value"].mask(lost)), **PLACED).genotypes.set_index(
        "genotype"
    )
    unlisted = uavlai.trial(table[~lost], **PLACED).genotypes.set_index("genotype")
    assert blank.loc["G3", "plots"] == 0
    assert blank.loc["G3", ["blue", "blup", "rank"]].isna().all()
    pd.testing.assert_frame_equal(blank.drop("G3"), unlisted)


def test_single_plots_are_ranked_through_the_checks():
    table = varieties(10, 12, 120)
    checks = (table["row"] + 2 * table["col"]) % 5 == 0
    table.loc[checks, "entry_name"] = np.resize(["A", "B", "C"], checks.sum())
    table.loc[checks, "value"] += 10 - table["true"]
    found = uavlai.trial(table, **PLACED).genotypes.set_index("genotype")
    true = table[~checks].set_index("entry_name")["true"]
    assert found["blup"].corr(true) > found["mean"].corr(true) + 0.1
    assert found.loc["A", "reliability"] > found.loc[true.index, "reliability"].max()


def test_noise_gets_no_ranking():
    result = uavlai.trial(varieties(seed=4, spread=0), **PLACED)
    assert result.genotypes["rank"].isna().all()
    assert set(result.genotypes["qc_flags"]) == set(result.traits["qc_flags"]) == {"no_genetic_signal"}


def test_an_outlier_is_marked_and_its_genotypes_other_plot_is_not():
    table = varieties(8, 10, 40)
    assert not uavlai.trial(table, **PLACED).table["value_outlier"].any()
    table.loc[17, "value"] += 9
    result = uavlai.trial(table, **PLACED)
    assert list(result.table["plot_id"][result.table["qc_flags"] == "outlier"]) == ["18"]
    marked = result.genotypes[result.genotypes["qc_flags"].str.contains("outlier")]
    assert list(marked["genotype"]) == [table.loc[17, "entry_name"]]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (lambda table: table["plot"], "every genotype has a single plot"),
        (lambda table: table["col"], "lie side by side"),
        (lambda table: table.index // 3, "lie side by side"),
        (lambda table: table["col"] * 2 + table["row"] % 2, "keep to their own rows or columns"),
        (lambda table: table["rep"] * 100 + table.index % 7, "share no genotype"),
    ],
)
def test_a_confounded_design_is_refused_with_its_cause(names, cause):
    table = varieties()
    with pytest.raises(uavlai.InputError, match=f"cannot separate genotype from position: .*{cause}"):
        uavlai.trial(table.assign(entry_name=names(table)), **PLACED)


@pytest.mark.parametrize(("ending", "side"), [("after", 1), ("before", -1)])
def test_stages_that_no_flight_saw_do_not_bias_the_latest(ending, side):
    table = varieties(10, 12, 60, spread=2)
    days = side * table["value"]
    limit = days.quantile(0.7)
    table = table.assign(stage=table["value"].where(days < limit), dropped=table["value"].where(days < limit))
    table[f"stage_{ending}"] = np.where(days < limit, np.nan, side * limit)
    result = uavlai.trial(table, **PLACED | {"traits": "value,stage,dropped"})
    blups = side * result.genotypes.pivot(index="genotype", columns="trait", values="blup")
    latest = blups.nlargest(12, "value")
    assert list(result.traits["censored"]) == [0, 36, 0]
    assert abs((latest["stage"] - latest["value"]).mean()) < 0.5 * (latest["value"].mean() - limit)
    assert blups["stage"].corr(blups["value"], "spearman") > 0.96
    assert latest["dropped"].isna().sum() > 6

    stage = result.genotypes.query("trait == 'stage'")
    unseen = stage["qc_flags"].str.contains("all_censored")
    assert (side * stage["blup"][unseen]).min() > (side * stage["blup"]).median()
    assert stage["blup_se"][unseen].min() > stage["blup_se"][~unseen].median()


def test_a_stage_between_two_limits_stays_between_them():
    table = varieties()
    known = table.index % 4 > 0
    limits = {
        "stage_after": table["value"].mask(known) - 0.01,
        "stage_before": table["value"].mask(known) + 0.01,
    }
    result = uavlai.trial(
        table.assign(stage=table["value"].where(known), **limits), **PLAIN | {"traits": "value,stage"}
    )
    blues = result.genotypes.pivot(index="genotype", columns="trait", values="blue")
    np.testing.assert_allclose(blues["stage"], blues["value"], atol=0.01)


@pytest.mark.parametrize(
    ("checks", "trend", "flagged"), [(1, False, True), (4, False, False), (4, True, True)]
)
def test_an_augmented_design_with_too_few_checks_is_flagged(checks, trend, flagged):
    random, table = np.random.default_rng(0), varieties(rows=6, columns=20, genotypes=120)
    for check in range(checks):
        plots = 20 * np.arange(6) + 5 * random.integers(4, size=6) + check
        table.loc[plots, "entry_name"] = f"check {check}"
        table.loc[plots, "value"] += 10 - table["true"][plots]
    result = uavlai.trial(table, spatial=trend, **PLACED)
    assert (result.genotypes["qc_flags"].str.contains("few_checks") == flagged).all()


def test_dates_written_as_text_are_a_trait_under_any_name(tmp_path):
    table = varieties()
    days = (3 * table.pop("value")).round()
    table["Heading"] = pd.Timestamp("2023-12-31") + pd.to_timedelta(days, "D")
    table.drop(columns="true").assign(sown="2023-10-01").to_csv(tmp_path / "book.csv", index=False)
    found = uavlai.trial(tmp_path / "book.csv", genotype="entry_name", replicate="rep").genotypes
    assert set(found["trait"]) == {"soil", "Heading"}
    means = found[found["trait"] == "Heading"].set_index("genotype")["mean"]
    np.testing.assert_allclose(means, days.groupby(table["entry_name"]).mean()[means.index])


def test_a_limit_that_says_little_does_not_hide_the_signal():
    table = varieties()
    unseen = table.index % 4 == 0
    table = table.assign(value=table["value"].mask(unseen), value_after=np.where(unseen, -20, np.nan))
    assert uavlai.trial(table, **PLACED).traits["ranked"].all()


def test_ground_truth_is_joined_by_the_column_that_matches_and_needs_it_in_every_row():
    table = varieties()
    truth = pd.DataFrame(
        {"plot_id": "u" + table["plot"].astype(str), "plot": table["plot"], "lai": table["value"]}
    )
    options = {"genotype": "entry_name", "traits": "lai"}
    assert uavlai.trial(table, truth=truth, **options).traits["plots"].item() == len(table)
    with pytest.raises(uavlai.InputError, match="36 rows have nothing in 'plot'"):
        uavlai.trial(table, truth=truth.assign(plot=truth["plot"][::2]), **options)
