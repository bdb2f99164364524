"""GeoJSON, checked before GDAL reads it: GDAL fetches a linked CRS, and drops a misspelt feature unsaid."""

import json
import re
from pathlib import Path
from typing import Any

import geopandas as gpd
import pyogrio

# Links name their system in the address, as in .../ref/epsg/32616/proj4/ or .../def/crs/EPSG/0/32616.
_EPSG_CODE = re.compile(r"epsg(?:\.io|\.xml)?(?:/0)?\W+(\d{4,6})\b", re.IGNORECASE)
_ESRI_MEMBERS = ("geometryType", "spatialReference", "fields", "features")


def read_geojson(file: Path) -> tuple[str, gpd.GeoDataFrame]:
    """The layer's name, and every feature. Esri's JSON is read too."""
    unknown = []

    def without_link(members: dict[str, Any]) -> dict[str, Any]:
        # GDAL reads the CRS of every geometry as well, and takes its members in any case.
        for key in [key for key in members if key.lower() == "crs" and isinstance(members[key], dict)]:
            text = json.dumps(members[key])
            if re.search('"(href|url)"|://', text, re.IGNORECASE) and "CRS84" not in text:
                code = _EPSG_CODE.search(text)
                unknown.append(not code)
                members[key] = code and {"type": "name", "properties": {"name": f"EPSG:{code[1]}"}}
            elif "CRS84" in text:
                members[key] = None
        return members

    content = json.loads(file.read_bytes(), object_hook=without_link)
    if not isinstance(content, dict):
        content = {"features": content}
    features = _member(content, "features")
    if "spatialReference" in content and isinstance(features, list):
        content = {key: content[key] for key in _ESRI_MEMBERS if key in content}
    else:
        features = list(map(_feature, features if isinstance(features, list) else [content]))
        crs = _member(content, "crs")
        content = {"type": "FeatureCollection", "name": content.get("name"), "crs": crs, "features": features}
    # Without a "<", no text in it can pass for one of GDAL's XML formats.
    text = json.dumps(content).replace("<", "\\u003c")
    rows = pyogrio.read_dataframe(text.encode(), on_invalid="fix", DATE_AS_STRING="YES")
    if len(rows) != len(features):
        raise ValueError(f"only {len(rows)} of its {len(features)} features are understood")
    name = str(content.get("name") or file.stem)
    return name, rows.set_crs(None, allow_override=True) if any(unknown) else rows


def _member(members: dict[str, Any], name: str) -> Any:
    return next((value for key, value in members.items() if key.lower() == name), None)


def _feature(entry: Any) -> dict[str, Any]:
    """A feature as the standard spells it, from one in any case or from a bare geometry."""
    if not isinstance(entry, dict):
        raise ValueError(f"{json.dumps(entry)[:40]} is not a feature")
    feature = {key.lower(): value for key, value in entry.items()}
    if {"coordinates", "geometries"} & set(feature):
        return {"type": "Feature", "geometry": entry, "properties": feature.get("properties")}
    kept = {key: feature[key] for key in ("id", "properties", "geometry") if key in feature}
    return {"type": "Feature", **kept}
