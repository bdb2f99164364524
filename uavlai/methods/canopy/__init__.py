"""Height, cover and plant area, from heights above the terrain."""
