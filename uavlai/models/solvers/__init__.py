"""Numerical routines behind the estimators: arrays in, coefficients or trees out."""
