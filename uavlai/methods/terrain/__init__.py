"""The soil surface beneath a crop."""
