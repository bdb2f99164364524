"""Hyperspectral cubes and multispectral mosaics."""
