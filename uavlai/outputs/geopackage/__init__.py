"""GeoPackages that open styled in QGIS."""
