import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bands_files import PLANTED_NM, planted_table

import uavlai
from uavlai import InputError
from uavlai.outputs.figures.bands import band_figures
from uavlai.workflows.modelling.model import load_model


def with_deviations(table):
    spread = np.random.default_rng(1).uniform(0.01, 0.02, (len(table), 31))
    return table.join(pd.DataFrame(spread, columns=[f"std_{nm}" for nm in range(500, 801, 10)]))


def test_the_command_reports_four_methods_and_saves_the_equation(run):
    table = planted_table(90)
    table.to_csv("plots.csv", index=False)
    done = run("bands", "plots.csv", "--target", "lai", "--json", "bands.json", "-o", "model.uavlai")
    assert done.exit_code == 0, done.output
    result = json.loads(Path("bands.json").read_text())
    assert list(result) == ["pls", "vip", "bolasso", "ensemble"]
    assert len(result["pls"]["selected_nm"]) == 31
    for name, method in result.items():
        rows, equation = method["study"]["rows"]["validation"], method["equation"]
        held_out = table.set_index("plot").loc[rows["plot_id"]]
        by_hand = equation["intercept"] + sum(
            v * held_out[k[1:]] for k, v in equation["coefficients"].items()
        )
        rmse = np.sqrt(np.mean((by_hand - held_out["lai"]) ** 2))
        assert len(held_out) == 30
        assert [method["rmse"], method["nrmse"]] == pytest.approx([rmse, rmse / held_out["lai"].mean()])
        assert method["r2"] == pytest.approx(1 - rmse**2 / held_out["lai"].var(ddof=0))
        if name != "pls":
            assert set(PLANTED_NM) <= set(method["selected_nm"]) and equation["text"] in done.stdout
            shares = dict(zip(method["selected_nm"], method["stability"]["selected"], strict=True))
            assert [shares[nm] for nm in PLANTED_NM] == [1, 1, 1]
    curve = result["bolasso"]["by_count"]["resampled_r2"]
    assert curve[1] < 0.8 and curve[2] > 0.95

    best = min(["vip", "bolasso", "ensemble"], key=lambda name: result[name]["resampled"]["rmse"])
    assert run("predict", "model.uavlai", "plots.csv", "-o", "new.csv").exit_code == 0
    predicted = pd.read_csv("new.csv")["lai_pred"][result[best]["study"]["rows"]["validation"]["position"]]
    np.testing.assert_allclose(predicted, result[best]["predicted"]["validation"], rtol=1e-5)
    # Other spectra under the training plots' names would be those of another field.
    new = load_model("model.uavlai").predict(planted_table(500, seed=5).assign(plot=range(1000, 1500)))
    assert 0.8 < new["lai"].between(new["lai_low"], new["lai_high"]).mean() < 0.98


@pytest.mark.parametrize("method", ["pls", "search", "rfecv"])
def test_the_other_methods_save_models_that_predict_as_reported(method, tmp_path):
    table = with_deviations(planted_table(45))
    result = uavlai.bands(table, target="lai", method=method)
    result.model().save(tmp_path / "model.uavlai")
    summary = result.summary[method]
    rows = table.iloc[summary["study"]["rows"]["validation"]["position"]]
    predicted = load_model(tmp_path / "model.uavlai").predict(rows)["lai_pred"]
    np.testing.assert_allclose(predicted, summary["predicted"]["validation"], rtol=1e-5)
    assert {"importance", "predicted", "cameras"} <= set(result.figures())


def test_rfecv_finds_a_trait_in_the_band_deviations():
    table = with_deviations(planted_table(45))
    table["lai"] = np.where(table["std_600"] > 0.015, 4.0, 1.0) + np.linspace(0, 0.1, 45)
    rfecv = uavlai.bands(table, target="lai", method="rfecv").summary["rfecv"]
    assert (rfecv["base"], rfecv["features"], rfecv["selected_nm"]) == ("forest", ["std_600"], [600])
    assert len(rfecv["bases"]["svr_unselected"]["features"]) == 62


def test_several_targets_get_their_own_results_and_safe_file_names(run):
    odd = "../<b>$x^$ (dry, g)"
    table = planted_table(40)
    table.drop(columns="lai").to_csv("spectra.csv", index=False)
    truth = table[["plot", "lai"]].assign(**{odd: 100 * table["620"]})
    truth[::-1].to_csv("truth.csv", index=False)
    words = ["bands", "spectra.csv", "--truth", "truth.csv", "--target", f"lai,{odd}", "--method", "vip"]
    assert run(*words, "--json", "out/bands.json", "-o", "out/m.uavlai").exit_code == 0
    result = json.loads(Path("out/bands.json").read_text())
    assert list(result) == ["lai", odd] and result[odd]["vip"]["selected_nm"] == [620]
    assert {path.name for path in Path("out").iterdir()} == {
        "bands.json",
        "m_lai.uavlai",
        "m_b_x_dry_g.uavlai",
    }
    for figure in band_figures(result[odd]).values():
        figure.draw_without_rendering()
    page = uavlai.bands("spectra.csv", truth="truth.csv", target=odd, method="vip")._repr_html_()
    assert "&lt;b&gt;" in page and "<b>" not in page


def test_figures_are_written_and_never_replaced_unasked(run):
    planted_table(30).to_csv("plots.csv", index=False)
    words = ["bands", "plots.csv", "--target", "lai", "--method", "pls", "--figures", "figures"]
    assert run(*words).exit_code == 0
    assert Path("figures/lai_importance.png").read_bytes().startswith(b"\x89PNG")
    again = run(*words)
    assert again.exit_code == 2 and "already exists" in again.stderr and not again.stdout


def test_validation_rows_have_no_say_and_are_never_screened():
    table = planted_table()
    first = uavlai.bands(table, target="lai").summary
    validation = first["pls"]["study"]["rows"]["validation"]["position"]
    table.loc[validation, "lai"] = np.r_[500, np.arange(len(validation) - 1)]
    second = uavlai.bands(table, target="lai").summary
    for name, method in first.items():
        assert second[name]["equation"] == method["equation"]
        assert second[name]["n"] == 20 and second[name]["r2"] < 0.1


def test_plots_stay_on_one_side_unless_published():
    random = np.random.default_rng(0)
    table = planted_table(30).assign(lai=random.uniform(1, 5, 30)).loc[np.repeat(range(30), 4)]
    table.iloc[:, 2:] += random.normal(0, 1e-4, (120, 31))
    table["lai"] += random.normal(0, 0.01, 120)
    table.iloc[7, 1] = 40
    default, published = (
        uavlai.bands(table, target="lai", method="pls", preset=preset).summary["pls"]
        for preset in (None, "published")
    )
    for method, shared in ((default, False), (published, True)):
        rows = method["study"]["rows"]
        assert bool(set(rows["training"]["plot_id"]) & set(rows["validation"]["plot_id"])) == shared
    assert default["resampled"]["r2"] < 0.05 and default["resampled"]["n"] == 120
    assert "no method predicts" in default["study"]["notes"][-1]
    assert published["study"]["outliers"]["trait"]["observed"] == [40]
    assert published["resampled"]["r2"] > 0.5 and published["resampled"]["n"] < 120


def test_with_few_groups_the_first_split_does_not_vouch_for_itself():
    table = planted_table().assign(year=np.arange(60) % 3)
    vip = uavlai.bands(table, target="lai", method="vip", group="year").summary["vip"]
    assert (vip["study"]["resamples"], vip["stability"]["resamples"], vip["n"]) == (3, 2, 20)


def test_a_camera_does_as_well_as_its_bands_allow():
    cameras = {"right": [(nm, 4) for nm in PLANTED_NM], "wrong": "610:10,720:10,900:20", "blind": "1500:20"}
    result = uavlai.bands(planted_table(90), target="lai", method="pls", cameras=cameras)
    right, wrong, blind = result.summary["pls"]["study"]["cameras"]
    assert right["r2"] > 0.95 and wrong["r2"] < 0.1
    assert wrong["missing_nm"] == [900] and "r2" not in blind and "2 of 3" in repr(result)


def test_flawed_bands_and_rows_are_named_and_the_rest_is_used():
    table = planted_table(80)
    table["505"], table["555"], table["805"] = 0.2, table["550"], table["800"].where(table.index < 30)
    table.loc[3, "600"], table.loc[4, ["780", "790", "800"]] = np.nan, np.nan
    table.loc[5, "520":"790"] = np.nan
    result = uavlai.bands(table, target="lai", method="bolasso", n_bands=3).summary["bolasso"]
    notes = " ".join(result["study"]["notes"])
    assert all(
        part in notes for part in ("constant bands: 505", "other bands: 555", "lack: 805", "out 1 row")
    )
    assert result["selected_nm"] == list(PLANTED_NM) and result["r2"] > 0.95


def test_percent_and_column_order_do_not_matter():
    table = planted_table(24, step_nm=5)
    other = table[["plot", "lai"]].join(100 * table.iloc[:, :1:-1].add_prefix("X"))
    plain, again = (uavlai.bands(t, target="lai", method="bolasso").table for t in (table, other))
    assert plain["selected_nm"][0] == again["selected_nm"][0]
    assert plain["rmse"][0] == pytest.approx(again["rmse"][0])


def two_grids(table):
    return pd.concat([table[:30], table[30:].rename(columns=lambda c: f"{c}.5" if c.isdigit() else c)])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (two_grids, {}, "do not share their wavelengths"),
        (lambda table: table[:12], {}, "only 12 rows"),
        (lambda table: table[["plot", "lai"]].assign(hsi_ndvi=0.5), {}, "has no spectra"),
        (lambda table: table.assign(lai=2), {}, "constant"),
        (lambda table: table.assign(lai=np.arange(60) == 7), {}, "only one value"),
        (lambda table: table.assign(year=np.arange(60) < 5), {"group": "year"}, "Only 5 rows"),
        (pd.DataFrame, {"features": "500-600", "method": "search"}, "No vegetation index"),
        (pd.DataFrame, {"features": "550"}, "from 2 to"),
        (pd.DataFrame, {"method": "lasso"}, "no method 'lasso'"),
        (pd.DataFrame, {"n_bands": 0}, "from 1 to 30"),
        (pd.DataFrame, {"target": ["lai", "lai"]}, "named twice"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(InputError, match=message):
        uavlai.bands(change(planted_table()), **{"target": "lai", **options})


def test_the_default_screen_keeps_a_skewed_tail_and_drops_a_typing_error():
    table = planted_table().assign(lai=np.r_[np.linspace(1, 3, 57), 5, 5.2, 40])
    table.iloc[57:, 2:] *= np.array([[0.5], [1.5], [2]])  # Kennard-Stone puts distant spectra in training.
    dropped = {}
    for preset in ("default", "published"):
        study = uavlai.bands(table, target="lai", method="pls", preset=preset).summary["pls"]["study"]
        dropped[preset] = study["outliers"]["trait"]["observed"]
    assert dropped == {"default": [40], "published": [5, 5.2, 40]}
