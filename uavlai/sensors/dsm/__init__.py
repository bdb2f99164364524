"""Surface models."""

from uavlai.sensors.heights import HEIGHT_SETTINGS

PREFIX = "dsm"
SETTINGS = HEIGHT_SETTINGS
