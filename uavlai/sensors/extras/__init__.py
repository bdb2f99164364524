"""What the image sensors add on request: further indices, and texture."""
