"""Surface models."""
