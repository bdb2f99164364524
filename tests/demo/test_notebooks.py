import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[2] / "notebooks"
# Run before each notebook: a smaller field, and two quick models to compare. Other tests cover the rest.
PREPARE = f"""
import functools, gc, runpy
gc.set_threshold(100_000)
runpy.run_path({str(Path(__file__).parents[1] / "demo_files.py")!r})["shrink_simulations"]()
import uavlai
uavlai.compare = functools.partial(uavlai.compare, model="ridge", models=["plsr"])
"""


@pytest.mark.parametrize("name", ["1-one-flight", "2-potato-experiments", "3-soybean-bands"])
def test_the_notebook_runs_and_draws(name, sample_data, tmp_path):
    notebook = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert "data are simulated" in notebook.cells[0].source
    assert not any(cell.outputs or cell.execution_count for cell in cells), "Store it without outputs"

    shutil.copytree(sample_data, tmp_path / "sample_data")
    (tmp_path / "notebooks").mkdir()
    notebook.cells.insert(0, nbformat.v4.new_code_cell(PREPARE))
    NotebookClient(notebook, timeout=600).execute(cwd=str(tmp_path / "notebooks"))
    for cell in cells:
        assert not [output.text for output in cell.outputs if output.get("name") == "stderr"]
        if "figure" in cell.source:
            assert sum("image/png" in output.get("data", {}) for output in cell.outputs) == 1, cell.source
