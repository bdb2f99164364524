"""Pictures of plots, from the flights that a result was measured on."""
