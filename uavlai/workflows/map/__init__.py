"""Maps of a whole field, with no plots."""
