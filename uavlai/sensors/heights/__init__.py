"""What point clouds and surface models share."""

from uavlai.settings import Setting

HEIGHT_SETTINGS = {
    "height_unit": Setting(
        None,
        "The unit of the heights in --las and --dsm. Default: as the files state.",
        choices=("m", "ft", "us-ft", "cm", "mm"),
        changes="values",
        per_flight=True,
        metavar="UNIT",
    ),
    "cloth_resolution": Setting(
        None, "Metres between the cloth's nodes. Default: from the data.", (0.02, 10)
    ),
    "plant_threshold": Setting(
        None, "Metres above the terrain from which a point is plant. Default: from the soil's noise.", (0, 10)
    ),
    "terrain_cell": Setting(0.08, "Cell size of the terrain and height models, in metres.", (0.01, 10)),
}
