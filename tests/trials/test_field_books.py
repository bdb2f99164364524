"""Field books as people type them: merged cells, codes for no value, spellings and several trials."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trial_files import varieties

import uavlai
from uavlai.missing_codes import likely_codes


def analysed(table, **options):
    return uavlai.trial(table, genotype="entry_name", replicate="rep", traits="value", **options)


def flagged(result, flag):
    return result.genotypes["qc_flags"].str.contains(flag).unique().tolist()


@pytest.mark.parametrize("name", ["rep", "entry_name", "row"])
def test_a_design_column_from_merged_cells_is_refused(name):
    table = varieties().sort_values(name)
    table[name] = table[name].mask(table[name].duplicated())
    with pytest.raises(uavlai.InputError, match=f"nothing in '{name}', as when cells were merged"):
        uavlai.trial(table, genotype="entry_name", replicate="rep", row="row", column="col")


def test_guards_between_all_plots_are_not_taken_for_merged_cells():
    table = varieties().drop(columns="plot")
    guarded = pd.concat([table, table[["value"]]]).sort_index(kind="stable")
    result = uavlai.trial(guarded, genotype="entry_name", replicate="rep", traits="value")
    assert result.genotypes["plots"].sum() == len(table)


@pytest.mark.parametrize("code", [0, -9, -99, 9999])
def test_many_plots_with_a_code_for_no_value_flag_every_genotype(code):
    table = varieties()
    table["value"] += 30
    assert flagged(analysed(table), "coded_values") == [False]
    table.loc[::5, "value"] = code
    assert flagged(analysed(table), "coded_values") == [True]


@given(st.integers(0, 1000), st.sampled_from([0.5, 2, 10]))
def test_zeros_among_counts_and_scores_are_no_codes(seed, mean):
    counts = np.random.default_rng(seed).poisson(mean, 60)
    assert not likely_codes(np.concatenate([counts, [0, 1, 2, 3, 4, 5]]) * 1.0).any()


def test_a_code_is_no_position():
    table = varieties()
    table.loc[3, "row"] = -9
    assert analysed(table, row="row", column="col").genotypes["plots"].sum() == len(table) - 1


@pytest.mark.parametrize("name", ["entry_name", "rep"])
@pytest.mark.parametrize("rows", [slice(0, 1), slice(0, None, 2)])
def test_names_in_another_case_give_the_same_result(name, rows):
    clean = varieties().astype({"rep": str})
    clean[name] = "Name " + clean[name]
    typed = clean.copy()
    typed.loc[typed.index[rows], name] = typed[name].iloc[rows].str.upper().str.replace(" ", "")
    ours, expected = (np.sort(analysed(table).genotypes["blue"]) for table in (typed, clean))
    assert ours == pytest.approx(expected)


def test_two_entries_may_differ_in_case_alone_unless_their_plots_leave_doubt():
    table = varieties()
    first, second = table["entry_name"].unique()[:2]
    table["entry_name"] = table["entry_name"].replace({first: "Rht1", second: "rht1"})
    result = analysed(table)
    alike = result.genotypes["qc_flags"].str.contains("like_names")
    assert set(result.genotypes["genotype"][alike]) == {"Rht1", "rht1"}
    assert result.traits["qc_flags"].str.contains("like_names").all()
    with pytest.raises(uavlai.InputError, match=r"has Rht1, rht1.+If they are the same"):
        analysed(table.drop(table.index[table["entry_name"] == "rht1"][:1]))


def test_two_trials_in_one_table_are_flagged_unless_the_replicates_stand_for_them():
    table = varieties()
    assert flagged(analysed(table.assign(trial=table["entry_name"].rank() > 20)), "several_trials") == [True]
    assert flagged(analysed(table.assign(field=table["rep"])), "several_trials") == [False]


def test_a_replicate_that_was_harvested_a_week_late_counts_with_the_others():
    table = varieties()
    late = table["rep"] == table["rep"].max()
    dated = table.assign(date=np.where(late, "2025-08-04", "2025-07-28"))
    assert analysed(dated).genotypes["blue"].tolist() == analysed(table).genotypes["blue"].tolist()
    ripe = table.assign(date=np.where(table["entry_name"].rank() > 20, "2025-08-04", "2025-07-28"))
    assert any("one harvest" in note for note in analysed(ripe).run["notes"])


@pytest.mark.parametrize("counts", [False, True])
def test_genotypes_whose_plots_scatter_more_than_the_stated_error_are_flagged(counts):
    random, means = np.random.default_rng(0), np.geomspace(2, 60, 50).repeat(3)
    table = pd.DataFrame({"entry_name": np.arange(150) // 3, "rep": np.arange(150) % 3})
    table["value"] = random.poisson(means) if counts else random.normal(means, 3)
    uneven = analysed(table).genotypes["qc_flags"].str.contains("uneven_errors")
    assert not uneven[:30].any() and uneven[-5:].tolist() == [counts] * 5


@pytest.mark.parametrize(("flag", "coded"), [("", True), ("dsm_no_plants", False)])
def test_the_height_of_a_plot_found_bare_is_no_code(flag, coded):
    table = varieties().assign(qc_flags="")
    table["dsm_h95"] = 1 + 0.01 * table["value"]
    table.loc[0, ["dsm_h95", "qc_flags"]] = 0, flag
    result = uavlai.trial(table, genotype="entry_name", replicate="rep", traits="dsm_h95")
    assert flagged(result, "coded_values") == [coded]


def test_limits_may_be_written_in_the_cells():
    table = varieties().round({"value": 2})
    late = table["value"] > (last := round(table["value"].quantile(0.8), 2))
    apart = table.assign(value=table["value"].mask(late), value_after=np.where(late, last, np.nan))
    written = table.assign(value=table["value"].astype(str).mask(late, f"> {last}"))
    pd.testing.assert_frame_equal(analysed(written).genotypes, analysed(apart).genotypes)
    with pytest.raises(uavlai.InputError, match="write that day as a limit"):
        analysed(written.replace({f"> {last}": "not reached"}))
