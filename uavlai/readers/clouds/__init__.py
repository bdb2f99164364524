"""Point clouds, streamed once."""
