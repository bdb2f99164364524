"""The text of a file."""

from pathlib import Path

from uavlai.errors import InputError


def read_text(file: Path, limit_mb: int) -> str:
    """A file in UTF-8, UTF-16 or the Western Windows encoding, of at most `limit_mb` megabytes."""
    from bs4.dammit import UnicodeDammit

    if file.stat().st_size > limit_mb * 1e6:
        raise InputError(f"{file}: is larger than the limit of {limit_mb} MB. Check the path, or split it.")
    return UnicodeDammit(file.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
