"""Files from field spectrometers."""
