"""Judge models on held-out rows: scores, intervals, importance and comparisons."""
