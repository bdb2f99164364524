"""KML placemarks with their attributes. GDAL makes a layer of each folder, and loses an attribute `id`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

FOLDER = "kml_folder"
_NUMBER_TYPES = ("int", "uint", "short", "ushort", "float", "double")


def read_kml(file: Path) -> gpd.GeoDataFrame:
    """A row per placemark of all folders, in longitude and latitude. Links are not followed."""
    root = ElementTree.parse(file).getroot()
    placed = list(_placemarks(root, None))
    table = pd.DataFrame([_attributes(mark, folder) for mark, folder in placed]).dropna(axis=1, how="all")
    for field in root.iterfind(".//{*}SimpleField"):
        if field.get("type") in _NUMBER_TYPES and (name := field.get("name")) in table:
            table[name] = pd.to_numeric(table[name])
    rows = gpd.GeoDataFrame(table, geometry=[_geometry(mark) for mark, _ in placed], crs=4326)
    if links := len(root.findall(".//{*}NetworkLink")):
        rows.attrs["notes"] = [f"{links} links to other files were not followed."]
    return rows


def _text(element: ElementTree.Element, path: str = ".") -> str | None:
    return (element.findtext(path) or "").strip() or None


def _placemarks(parent: ElementTree.Element, folder: str | None) -> Iterator[tuple[Any, str | None]]:
    for child in parent:
        tag = child.tag.rpartition("}")[2]
        if tag == "Placemark":
            yield child, folder
        elif tag in ("Folder", "Document"):
            yield from _placemarks(child, _text(child, "{*}name") or folder)


def _attributes(mark: ElementTree.Element, folder: str | None) -> dict[str | None, str | None]:
    data = {item.get("name"): _text(item, "{*}value") for item in mark.iterfind(".//{*}Data")}
    data |= {item.get("name"): _text(item) for item in mark.iterfind(".//{*}SimpleData")}
    # Programs give each placemark an id such as plots.1, so that is used only where the name is missing.
    name = _text(mark, "{*}name") or mark.get("id")
    return {"Name": name, "description": _text(mark, "{*}description"), FOLDER: folder, **data}


def _geometry(mark: ElementTree.Element) -> shapely.Geometry | None:
    """The placemark's polygons, or else its lines, or else its points."""

    def corners(parent: ElementTree.Element, path: str) -> list[np.ndarray]:
        elements = parent.iterfind(f"{path}//{{*}}coordinates")
        texts = [re.sub(r"\s*,\s*", ",", _text(element) or "") for element in elements]
        return [np.array([corner.split(",")[:2] for corner in text.split()], float) for text in texts if text]

    polygons = [
        shapely.Polygon(shell, corners(polygon, "{*}innerBoundaryIs"))
        for polygon in mark.iterfind(".//{*}Polygon")
        for shell in corners(polygon, "{*}outerBoundaryIs")
    ]
    paths = corners(mark, ".//{*}LineString") + corners(mark, ".//{*}LinearRing")
    lines = [shapely.LineString(path) for path in paths]
    points = [shapely.Point(point[0]) for point in corners(mark, ".//{*}Point")]
    for parts, collect in (
        (polygons, shapely.multipolygons),
        (lines, shapely.multilinestrings),
        (points, shapely.multipoints),
    ):
        if parts:
            return parts[0] if len(parts) == 1 else collect(parts)
    return None
