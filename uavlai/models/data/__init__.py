"""The rows that models learn from: predictors, gaps, folds and limits."""
