"""The layers of a CAD drawing, with each outline named by the text that stands in it."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavlai.readers.vectors.outlines import closed_as_polygons


def dxf_layers(entities: gpd.GeoDataFrame) -> dict[str, gpd.GeoDataFrame]:
    """From GDAL's one table of all entities, those of each layer of the drawing."""
    entities = entities.set_geometry(closed_as_polygons(entities.geometry.to_numpy()))
    texts = entities[entities["Text"].notna() & (entities.geom_type == "Point")]
    layers = {}
    for name, drawn in entities.groupby("Layer", sort=False):
        shapes, notes = drawn.geometry.to_numpy(), []
        if (area := shapely.get_dimensions(shapes) == 2).any():
            if lines := np.count_nonzero(shapely.get_dimensions(shapes) == 1):
                notes.append(f"{lines} lines in layer {name} are not closed, and were left out.")
            # A hatch repeats the outline that it fills.
            shapes = shapes[area][~pd.Series(shapely.to_wkb(shapely.normalize(shapes[area]))).duplicated()]
        outline, text = texts.sindex.query(shapes, predicate="contains")
        alone = np.bincount(outline, minlength=len(shapes))[outline] == 1
        names = {}
        # Numbering such plots in order would give them numbers that the drawing shows on other plots.
        if 2 * alone.sum() >= len(shapes):
            labels = np.array([f"unnamed {number + 1}" for number in range(len(shapes))], object)
            labels[outline[alone]] = texts["Text"].to_numpy()[text[alone]]
            names = {"name": labels}
            if unnamed := len(shapes) - alone.sum():
                notes.append(f"{unnamed} outlines hold no text or several, and are called 'unnamed'.")
        elif len(outline):
            notes.append("most outlines hold no text or several, so the texts do not name the plots.")
        layers[str(name)] = gpd.GeoDataFrame(names, geometry=shapes, crs=entities.crs)
        layers[str(name)].attrs["notes"] = notes
    return layers
