"""Fits the weights that uavlai ships. Run `python -m training --help`."""
