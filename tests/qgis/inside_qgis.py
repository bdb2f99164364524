"""Run by QGIS's own Python beside the unpacked plugin: use it as an analyst would, and note the results."""

import json
import os
import sys
from pathlib import Path

from qgis import core
from qgis.PyQt.QtCore import QDateTime, QSize, Qt

application = core.QgsApplication([], False, "profile")
application.initQgis()
sys.path += [str(Path(application.pkgDataPath()) / "python" / "plugins"), str(Path.cwd())]

import processing  # noqa: E402
import uavlai_qgis  # noqa: E402
from processing.core.Processing import Processing  # noqa: E402

Processing.initialize()
plugin = uavlai_qgis.classFactory(None)
plugin.initGui()
data, project, seen = Path(sys.argv[1]), core.QgsProject.instance(), {}


def run(name, output, feedback=None, **parameters):
    before = set(project.mapLayers())
    parameters["OUTPUT"] = str(Path(output).absolute())
    processing.runAndLoadResults(f"uavlai:{name}", parameters, feedback or core.QgsProcessingFeedback())
    return next((layer for key, layer in project.mapLayers().items() if key not in before), None)


def refusal(*words, **parameters):
    try:
        run(*words, **parameters)
    except core.QgsProcessingException as error:
        return str(error)


def day_range(day):
    start = QDateTime.fromString(day, Qt.DateFormat.ISODate)
    return core.QgsDateTimeRange(start, start.addDays(1), True, False)


def render(layers, name, day=None):
    """Save the map, and count its colours."""
    settings = core.QgsMapSettings()
    settings.setLayers(layers)
    settings.setDestinationCrs(layers[0].crs())
    settings.setExtent(layers[0].extent().buffered(1))
    settings.setOutputSize(QSize(600, 600))
    if day:
        settings.setIsTemporal(True)
        settings.setTemporalRange(day_range(day))
    job = core.QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    image = job.renderedImage()
    image.save(f"{name}.png")
    return sorted({image.pixelColor(x, y).name() for x in range(0, 600, 4) for y in range(0, 600, 4)})


def describe(layer):
    renderer = layer.renderer()
    return {
        "rows": layer.featureCount(),
        "renderer": renderer.type(),
        "attribute": renderer.classAttribute() if renderer.type() == "graduatedSymbol" else None,
        "aliases": layer.attributeAliases(),
    }


def dates_shown(layer, day):
    context = core.QgsVectorLayerTemporalContext()
    context.setLayer(layer)
    condition = layer.temporalProperties().createFilterString(context, day_range(day))
    return [row["date"].toString(Qt.DateFormat.ISODate) for row in layer.getFeatures(condition)]


plots = str(data / "plots.geojson")
flight = {
    "PLOTS": plots,
    "RGB": [str(data / "rgb.tif")],
    "CUBE": [str(data / "hsi.tif")],
    "LAS": [str(data / "lidar.las")],
}
feedback, steps = core.QgsProcessingFeedback(), []
feedback.progressChanged.connect(steps.append)
Path("layers").mkdir()
features = run("extract", "features.gpkg", feedback, **flight, BUFFER=-0.1, RGB_MASK=0, SAVE_LAYERS="layers")
seen["extract"], seen["progress"] = describe(features), steps

extras = {"INDEX": "MCARI\nmine=N/G\n", "TEXTURE": 0.16, "RASTER": ["layers/chm.tif"]}
seen["extras"] = describe(run("extract", "extras.gpkg", PLOTS=plots, CUBE=flight["CUBE"], **extras))

run("train", "lai.uavlai", TABLE=features, TRUTH=str(data / "lai.csv"), TARGET="lai", MODEL=4)
seen["predict"] = describe(run("predict", "lai.gpkg", MODEL="lai.uavlai", TABLE=features))
trial = run(
    "trial", "trial.gpkg", TABLE="lai.gpkg", GENOTYPE="cultivar", TREATMENT="nitrogen", TRAITS="lai_pred"
)
seen["trial"] = describe(trial) | {"colours": render([trial], "trial")}
opened = core.QgsVectorLayer("lai.gpkg|layername=features", "lai")
seen["opened"] = describe(opened) | {"colours": render([opened], "lai")}
count, ids, names, *_ = opened.listStylesInDatabase()
seen["styles"] = {}
for key, name in zip(ids[:count], names, strict=False):
    Path("style.qml").write_text(opened.getStyleFromDatabase(key)[0])
    opened.loadNamedStyle("style.qml", True)
    seen["styles"][name] = render([opened], f"style_{name}")
for name in ("rgb_mask", "hsi_mask", "dtm", "chm"):
    raster = core.QgsRasterLayer(f"layers/{name}.tif", name)
    seen[name] = {"renderer": raster.renderer().type(), "colours": render([raster], name)}
field = run("map", "map.tif", RGB=flight["RGB"], CELL=2)
seen["map"] = {"band": field.bandName(field.renderer().usesBands()[0]), "colours": render([field], "map")}

days = ["2021-07-20", "2021-07-21", "2021-08-03"]
Path("season.toml").write_text(
    f"plots = '{plots}'\n"
    + "".join(f"[[flights]]\ndate = {day}\nrgb = '{flight['RGB'][0]}'\n" for day in days)
)
season = run("season", "season.gpkg", SEASON="season.toml")
seen["season"] = describe(season) | {"shown": {day: dates_shown(season, day) for day in days}}
extent = core.QgsTemporalUtils.calculateTemporalRangeForProject(project)
seen["season"]["extent"] = [
    moment.date().toString(Qt.DateFormat.ISODate) for moment in (extent.begin(), extent.end())
]
seen["season"]["colours"] = [render([season], day, day) for day in (days[0], "2021-07-25")]

corners = core.QgsVectorLayer("Point?crs=EPSG:32616", "corners", "memory")
for x, y in [(0, 0), (30, 0), (30, 20), (0, 20)]:
    corner = core.QgsFeature()
    corner.setGeometry(core.QgsGeometry.fromPointXY(core.QgsPointXY(300_000 + x, 4_880_000 + y)))
    corners.dataProvider().addFeature(corner)
grid = run("grid", "grid.gpkg", CORNERS=corners, ROWS=6, RANGES=2, SERPENTINE=True)
seen["grid"] = [row.geometry().area() for row in grid.getFeatures()]

seen["off_the_field"] = refusal("extract", "none.gpkg", **flight | {"PLOTS": grid})
seen["camera"] = refusal("extract", "none.gpkg", **flight, CAMERA="Mavic 3M")
seen["existing"] = refusal("extract", "features.gpkg", **flight)
cancelling = core.QgsProcessingFeedback()
cancelling.progressChanged.connect(lambda percent: cancelling.cancel())
seen["cancelled"] = run("extract", "cancelled.gpkg", cancelling, **flight) is None
os.environ.update(PATH="", HOME=str(Path.cwd()))
seen["missing"] = refusal("extract", "none.gpkg", **flight)
Path("seen.json").write_text(json.dumps(seen))
# QGIS can crash while Python tears it down.
os._exit(0)
