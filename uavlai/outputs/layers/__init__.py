"""The masks, height models and classified points that `--save-layers` writes."""
