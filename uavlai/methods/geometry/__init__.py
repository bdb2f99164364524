"""Grids, tiles, and what lies in a polygon."""
