"""The errors that users are meant to read. Each message names the file, the cause and the remedy."""


class UavlaiError(Exception):
    """The base of all our errors. The command prints the message and exits with 2.

    Examples
    --------
    >>> import uavlai
    >>> try:
    ...     uavlai.load("lost.gpkg")
    ... except uavlai.UavlaiError as error:
    ...     print(error)
    lost.gpkg: no such file. Check the path.
    """


class InputError(UavlaiError, ValueError):
    """An input file, table or setting cannot be used. It is also a `ValueError`.

    Examples
    --------
    >>> import uavlai
    >>> uavlai.grid(rows=3, ranges=2)
    Traceback (most recent call last):
    uavlai.errors.InputError: Say where the trial is, with either --corners or --origin.
    """


class OutputError(UavlaiError):
    """A result cannot be written. Whatever was there before is untouched.

    Examples
    --------
    >>> import uavlai
    >>> uavlai.grid("sample_data/plots.geojson")
    Traceback (most recent call last):
    uavlai.errors.OutputError: sample_data/plots.geojson: already exists. Use another name, or --overwrite ...
    """
