"""Surface models."""

from uavlai.sensors.heights import HEIGHT_SETTINGS

PREFIX, TITLE, FILE_TITLE = "dsm", "surface model", "Surface model"
SETTINGS = HEIGHT_SETTINGS
