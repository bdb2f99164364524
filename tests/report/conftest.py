import json
from types import SimpleNamespace

import geopandas as gpd
import pytest
import shapely
from report_files import HOSTILE

import uavlai
from uavlai.simulation import Flight, simulate_season, write_season


@pytest.fixture(scope="package")
def trial(tmp_path_factory):
    """Five simulated, shifted flights with all that can be reported. One plot is off the field."""
    folder = tmp_path_factory.mktemp("report") / "Private folder, é"
    folder.mkdir()
    coarse = Flight(density=120, rgb_pixel=0.04, cube_pixel=0.12, bands=31)
    files = write_season(folder, simulate_season(plots=12, columns=4, rows=2, plot_length=2.5), coarse)
    plots = gpd.read_file(folder / "plots.geojson")
    plots = plots.to_crs(plots.estimate_utm_crs())
    plots.loc[len(plots)] = plots.iloc[0]
    plots.loc[len(plots) - 1, ["plot_id", "geometry"]] = (
        HOSTILE,
        shapely.transform(plots.geometry[0], lambda xy: xy - 15),
    )
    flights = [
        {"date": day, "shift": [0.1 * rank, -0.2], **own} for rank, (day, own) in enumerate(files.items())
    ]
    plan = {
        "plots": plots.set_crs(plots.crs or 32616),
        "truth": folder / "lai.csv",
        "buffer": -0.15,
        "flights": flights,
    }
    season = uavlai.season(plan, folder / "season.gpkg")
    inputs = {"target": "lai", "features": "rgb_*,lidar_*", "model": "ridge"}
    model = uavlai.train(season, **inputs)
    predictions = model.predict(season)
    comparison = uavlai.compare(season, **inputs, models=["plsr"])
    bands = uavlai.bands(season, target="lai", method="vip", n_bands=3)
    analysis = uavlai.trial(
        predictions, genotype="cultivar", treatment="nitrogen", traits="lai_pred,rgb_cover"
    )
    analysis.save(folder / "trial.gpkg")
    model.save(folder / "model.uavlai")
    predictions.save(folder / "predictions.gpkg")
    for name, result in (("train", model), ("compare", comparison), ("bands", bands)):
        (folder / f"{name}.json").write_text(json.dumps(result.summary))
    return SimpleNamespace(
        folder=folder,
        season=season,
        model=model,
        predictions=predictions,
        comparison=comparison,
        bands=bands,
        analysis=analysis,
    )


@pytest.fixture(scope="package")
def report(trial):
    """The page of all that, which is also saved as report.html."""
    names = "season.gpkg predictions.gpkg trial.gpkg model.uavlai train.json compare.json bands.json"
    files = [trial.folder / name for name in names.split()]
    return uavlai.report(*files, output=trial.folder / "report.html", title=HOSTILE)
