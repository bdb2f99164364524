"""Treatments, blocks and genotypes in which no plot was read."""

import numpy as np
import pandas as pd
import pytest

import uavlai
from uavlai.models.validation.intervals import Interval


def trial(seed=0, plots=60):
    """Every third plot is dry, which stunts it and thins its leaves more than its cover shows."""
    random, number = np.random.default_rng(seed), np.arange(plots)
    dry = number % 3 == 1
    size = random.uniform(2, 4, plots) - dry
    table = pd.DataFrame({"plot_id": number, "block": number // 20, "genotype": number // 2 % 30})
    table["treatment"] = np.where(dry, "Dry", "Wet")
    table["rgb_cover"] = size / 5 + random.normal(0, 0.01, plots)
    table["lidar_h95"] = size / 4 - 0.2 * dry + random.normal(0, 0.02, plots)
    return table.assign(site="Hill", lai=size - 0.3 * dry + random.normal(0, 0.15, plots))


def trained(table, read, **options):
    return uavlai.train(table.assign(lai=table["lai"].where(read)), target="lai", model="ridge", **options)


def widening(model, table, column):
    """The intervals' widths, over those without the column."""
    known, plain = (
        model.predict(own).eval("lai_high - lai_low") for own in (table, table.drop(columns=column))
    )
    return known / plain


def flagged(predicted):
    return predicted["qc_flags"].str.contains("unread_group")


@pytest.mark.parametrize("column", ["treatment", "N rate", "regime"])
def test_an_unread_treatment_is_flagged_and_named(column, tmp_path, caplog):
    table = trial().drop(columns="genotype").rename(columns={"treatment": column})
    dry = table[column] == "Dry"
    path = trained(table, ~dry).save(tmp_path / "m.uavlai")
    assert (flagged(uavlai.predict(path, table)) == dry).all()
    assert f"No plot was read whose {column} is dry" in caplog.text
    assert flagged(uavlai.predict(path, table[dry])).all()


def test_without_the_column_any_row_may_be_of_the_unread_treatment():
    table = trial().drop(columns="genotype")
    new, model = table.drop(columns="treatment"), trained(table, table["treatment"] == "Wet")
    assert flagged(model.predict(new)).sum() == flagged(model.predict(new.assign(treatment=None))).sum() == 20
    assert not flagged(trained(table, table.index % 2 == 0).predict(new)).any()


def test_controls_may_be_blank_and_other_columns_hold_anything():
    table = trial().drop(columns="genotype").assign(tags=[["a"]] * 60)
    dry = table["treatment"] == "Dry"
    table["treatment"] = table["treatment"].where(dry)
    assert (flagged(trained(table, ~dry).predict(table)) == dry).all()


def test_readings_of_the_treatment_lift_the_flag():
    table = trial().drop(columns="genotype")
    dry = table["treatment"] == "Dry"
    model, new = trained(table, ~dry & (table.index % 2 == 0)), table.drop(columns="lai")
    of_dry, of_wet = (table.loc[rows, ["plot_id", "lai"]] for rows in ([1, 31, 55], [3, 33, 57]))
    assert not flagged(model.predict(new, truth=of_dry)).any()
    assert (flagged(model.predict(new, truth=of_wet)) == dry).all()


def test_after_one_block_the_others_have_twice_the_interval_and_no_flag():
    table = trial().drop(columns="genotype").query("treatment == 'Wet'")
    model, unread = trained(table, table["block"] == 0), table["block"] > 0
    usual = ~model.predict(table)["outside_training"]
    np.testing.assert_allclose(widening(model, table, "block")[usual], 1 + unread[usual], rtol=1e-6)
    assert not flagged(model.predict(table)).any()
    assert (widening(model, table.assign(site="Vale"), "block") == 1).all()


def test_a_column_that_only_marks_the_readings_changes_nothing():
    table = trial().drop(columns="genotype").assign(visited=lambda own: own.index % 2 == 0)
    assert (widening(trained(table, table["visited"]), table, "visited") == 1).all()


@pytest.mark.parametrize("seed", range(5))
def test_random_readings_leave_no_genotype_or_row_in_doubt(seed):
    table = trial(seed).assign(row=lambda own: own.index // 4)
    model = trained(table, table.index.isin(np.random.default_rng(seed).permutation(60)[:20]))
    assert (widening(model, table, ["genotype", "row"]) == 1).all()
    assert not flagged(model.predict(table)).any()


def test_folds_that_hold_out_the_column_have_tested_it():
    table = trial().drop(columns="genotype")
    assert (widening(trained(table, table["block"] < 2, group="block"), table, "block") == 1).all()


def test_six_plots_on_four_dates_count_as_six():
    errors, usual = np.tile([1.0, -1.0], 12), np.zeros(24)
    by_row, by_plot = (Interval.fit(errors, usual, usual, plots) for plots in (None, np.arange(24) // 4))
    assert by_plot.base / by_row.base == pytest.approx(1 + 0.926 * (1 / 6 - 1 / 24), abs=0.001)


def test_scores_are_said_to_be_within_sites():
    table = pd.concat([trial(seed).assign(site=site) for seed, site in enumerate("AB")], ignore_index=True)
    assert any(line.startswith("R2 within sites") for line in trained(table, table["lai"] > 0).score_lines())


def wide_trial(seed=0, loss=0.0, **columns):
    """Every other plot is dry, and has `loss` less leaf area than its features show."""
    random, number = np.random.default_rng(seed), np.arange(120)
    size = random.uniform(2, 4, 120)
    table = pd.DataFrame({"plot_id": number, "treatment": np.where(number % 2, "dry", "wet"), "site": "Hill"})
    table["rgb_cover"] = size / 5 + random.normal(0, 0.01, 120)
    return table.assign(lai=size - loss * (number % 2) + random.normal(0, 0.1, 120), **columns)


def held(predicted):
    return predicted.eval("lai_low <= lai <= lai_high").mean()


@pytest.mark.parametrize("column", ["treatment", "site"])
def test_a_thinly_read_group_is_corrected_by_its_own_errors(column, tmp_path):
    """A trial's rows share the error of three readings, so the intervals are judged over several trials."""
    named, unnamed = [], []
    for seed in range(6):
        table = wide_trial(seed, loss=0.8).drop(columns="site").rename(columns={"treatment": column})
        dry = table[column] == "dry"
        read = (~dry & (table.index % 6 > 0)) | table.index.isin([3, 61, 117])
        path = trained(table, read).save(tmp_path / f"{seed}.uavlai")
        named.append(uavlai.predict(path, table)[dry & ~read])
        unnamed.append(uavlai.predict(path, table.drop(columns=column))[dry & ~read])
    assert all(abs(own.eval("lai_pred - lai").mean()) < 0.2 for own in named)
    assert held(pd.concat(named)) >= 0.85
    assert held(pd.concat(unnamed)) >= 0.85


@pytest.mark.parametrize("seed", range(5))
def test_groups_that_are_missed_alike_change_little(seed):
    table = wide_trial(seed)
    model = trained(table, table.index % 3 == 0)
    known, plain = (model.predict(own)["lai_pred"] for own in (table, table.drop(columns="treatment")))
    assert (known - plain).abs().max() < model.scores["rmse"] / 3


@pytest.mark.parametrize("known", [True, False])
def test_readings_of_a_new_site_vouch_only_for_their_treatments(known, caplog):
    old = wide_trial().drop(columns=[] if known else "treatment")
    model, new = trained(old, old.index % 3 == 0), wide_trial(1, loss=0.8, site="Vale")
    dry = new["treatment"] == "dry"
    of_wet, of_both = (new.loc[rows, ["plot_id", "lai"]] for rows in ([2, 40, 80, 110], [2, 41, 80, 111]))
    assert (flagged(model.predict(new, truth=of_wet)) == dry).all()
    assert "whose treatment is dry" in caplog.text
    predicted = model.predict(new, truth=of_both)
    assert not flagged(predicted).any()
    assert held(predicted) >= 0.85
    assert (predicted["lai_pred"] - new["lai"]).groupby(dry).mean().abs().max() < 0.2
    assert set(uavlai.sample(new.drop(columns="lai"), 2, model=model)["treatment"]) == {"dry", "wet"}


def test_a_treatment_that_was_passed_over_on_one_date_is_flagged_on_it(caplog):
    dates = ["2025-06-01", "2025-06-15"]
    table = pd.concat([wide_trial(seed, date=date) for seed, date in enumerate(dates)], ignore_index=True)
    gap = (table["treatment"] == "dry") & (table["date"] == dates[1])
    model = trained(table, ~gap & (table.index % 3 == 0))
    assert (flagged(model.predict(table)) == gap).all()
    assert "whose treatment is dry on 2025-06-15" in caplog.text
    earlier = table.loc[[1, 55, 101], ["plot_id", "date", "lai"]]
    assert (flagged(model.predict(table, truth=earlier)) == gap).all()


def test_two_sites_may_share_plot_numbers_and_each_has_its_scores(caplog):
    table = pd.concat([wide_trial(), wide_trial(1, site="Vale")], ignore_index=True)
    model = trained(table, table.index % 3 == (table["site"] == "Vale"))
    assert not model.predict(table)["qc_flags"].str.contains("untested_flight").any()
    assert "column site" not in caplog.text
    assert [(row["site"], row["n"]) for row in model.summary["by_site"]] == [("hill", 40), ("vale", 40)]
    assert any(line.startswith("vale 40") for line in model.score_lines())


@pytest.mark.parametrize(("factor", "doubted"), [(1.6, False), (2.2, True)])
def test_two_sites_are_doubted_only_if_their_readings_are_a_factor_apart(factor, doubted):
    """The second site's day makes its cover look lower, so the first predicts less there than it should."""
    vale = wide_trial(1, site="Vale").eval(f"lai = lai * {factor}").eval("rgb_cover = rgb_cover - 0.1")
    table = pd.concat([wide_trial(), vale], ignore_index=True)
    assert (trained(table, table.index % 3 == 0).trained.odd_flights is not None) == doubted
