"""Work on the ground: laying out plots, field spectra, and which plots to sample."""
