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
