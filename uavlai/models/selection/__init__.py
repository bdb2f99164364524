"""Choose bands, features and plots."""
