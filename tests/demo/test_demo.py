import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from demo_files import shrink_simulations

import uavlai
from uavlai import simulation
from uavlai.simulation import breeding

FOLDER = "-Ana's first $démo"
FULL_SIZE = bool(os.environ.get("UAVLAI_FULL_SIZE"))


def as_the_shell_reads(lines):
    """The words that each line would hand to the program."""
    echo = f'"{sys.executable}" -c "import json, sys; print(json.dumps(sys.argv[1:]))"'
    return [
        json.loads(subprocess.check_output(line.replace("uavlai", echo, 1), shell=True)) for line in lines
    ]


def test_the_demo_leaves_its_results_and_every_printed_command_repeats(run, tmp_path, monkeypatch):
    if not FULL_SIZE:
        shrink_simulations(monkeypatch.setattr, plots=16)
    folder = tmp_path / FOLDER
    folder.mkdir()
    (folder / "lai.csv").write_text("mine")
    done = run("demo", "--", FOLDER)
    assert done.exit_code == 0, done.output
    assert "accuracy is on simulated data" in done.stdout and "Warning" not in done.stderr
    assert (folder / "lai.csv").read_text() == "mine"
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "accuracy figures are simulated" in page

    predicted = uavlai.load(folder / "predictions.gpkg").table
    truth = simulation.simulate_season().truth
    assert (predicted.plot_id.nunique(), predicted.date.nunique()) == (32 if FULL_SIZE else 16, 5)
    assert predicted.plot_id.tolist() == truth.plot_id.tolist()
    assert (predicted.lai_pred - truth.lai_true).abs().mean() < 0.2
    assert uavlai.load_model(folder / "lai.uavlai").scores["r2"] > 0.9

    tests = uavlai.load(folder / "trial.gpkg").tests
    assert tests.query("term == 'nitrogen'")["p"].max() < 0.05
    assert (folder / "figures" / "curves-lai_pred.png").exists()

    lines = [line for line in done.stdout.splitlines() if line.startswith("uavlai ")]
    assert [line.split()[1] for line in lines] == ["season", "train", "predict", "trial", "report"]
    (folder / "report.html").unlink()
    # The line still has to read its files and write the page, but nothing is drawn a second time.
    drawn = SimpleNamespace(sections={}, notes=[], html=lambda title: page)
    monkeypatch.setattr("uavlai.workflows.report.run.Composition", lambda *_: drawn)
    for words in as_the_shell_reads(lines):
        repeated = run(*words)
        assert repeated.exit_code == 0, repeated.stderr
    assert (folder / "report.html").exists()
    assert uavlai.load(folder / "predictions.gpkg").table.lai_pred.equals(predicted.lai_pred)
    assert [path.name for path in tmp_path.iterdir()] == [FOLDER]


@pytest.mark.parametrize(
    "name",
    [
        "season.toml",
        "season.gpkg",
        "lai.uavlai",
        "predictions.gpkg",
        "report.html",
        "trial.gpkg",
        "simulated/lai.csv",
    ],
)
def test_the_users_files_are_never_replaced(run, tmp_path, name):
    mine = tmp_path / "uavlai-demo" / name
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    refused = run("demo", "--overwrite")
    assert refused.exit_code == 2 and name.split("/")[0] in refused.stderr
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [mine] and mine.read_text() == "mine"


def test_a_file_is_no_folder(run, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert run("demo", "notes").exit_code == 2 and (tmp_path / "notes").read_text() == "mine"


def test_an_interrupted_demo_is_redone_only_when_asked(tmp_path, monkeypatch):
    shrink_simulations(monkeypatch.setattr)

    def interrupt(stage, done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        uavlai.demo(tmp_path, progress=interrupt)
    with pytest.raises(uavlai.OutputError, match="already holds a demo"):
        uavlai.demo(tmp_path)
    assert uavlai.check(uavlai.demo(tmp_path, overwrite=True)).ok


def test_the_breeding_trials_corners_and_book_give_its_plots(run, tmp_path, monkeypatch):
    monkeypatch.setattr(breeding, "write_products", lambda *flight: None)
    assert run("demo", "--route", "breeding").exit_code == 0
    files = tmp_path / "uavlai-breeding/simulated"
    plots = uavlai.grid(corners=files / "corners.geojson", book=files / "book.csv", alleys="0.75,0.9")
    book, _, fields = breeding.breeding_trial()
    assert plots["genotype"].tolist() == book["genotype"].tolist()
    assert plots.hausdorff_distance(fields[breeding.DATES[0]].outlines()).max() < 0.01


def test_the_field_can_be_drawn_and_no_other_route_replaces_it(run, tmp_path):
    assert run("demo", "--route", "field").exit_code == 0
    mapping = ["map", "--cube", "uavlai-field/simulated/reflectance.tif", "--cell", 6, "--figure", "map.png"]
    assert run(*mapping).exit_code == 0
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    assert "map.png" in run(*mapping, "-o", "again.tif").stderr and not (tmp_path / "again.tif").exists()
    bar = uavlai.figures.field_map("map.tif", "hsi_ndre").axes[0].images[0].colorbar
    assert "NDRE" in bar.ax.get_ylabel()
    field = uavlai.map(cube="uavlai-field/simulated/reflectance.tif", cell=6)
    field["qc_flags"] = 0 * field["qc_flags"] + 1
    assert uavlai.figures.field_map(field).axes[0].get_title().startswith("100% of the cells are flagged")

    refused = run("demo", "uavlai-field", "--route", "breeding", "--overwrite")
    assert refused.exit_code == 2 and "simulated" in refused.stderr
    with pytest.raises(uavlai.InputError, match="breeding, field, lai"):
        uavlai.demo(route="orchard")
