"""Plant masks, colours, spectra and indices."""
