"""An instrument's many small files, given one by one, as folders or as patterns."""

from collections.abc import Iterable
from pathlib import Path

from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file, path_list, user_path
from uavlai.readers.patterns import matching_files
from uavlai.readers.tables.names import natural_order


def gather_files(
    sources: PathLike | Iterable[PathLike], suffixes: tuple[str, ...], numbered: bool = False
) -> list[Path]:
    """Each file once. A folder gives its files with these endings, subfolders included, in natural order.

    With `numbered` it also gives those that end in a counter, such as `soy.001`.
    """
    files: dict[Path, Path] = {}
    for source in path_list(sources):
        path = user_path(source)
        if path.is_dir():
            found = [
                file
                for file in path.rglob("[!.]*")
                if (file.suffix.lower() in suffixes or (numbered and file.suffix[1:].isdigit()))
                and file.is_file()
            ]
            if not found:
                raise InputError(f"{source}: holds no {', '.join(suffixes)} files. Check the folder.")
        else:
            found = list(map(existing_file, matching_files(Path(), str(path)))) or [existing_file(source)]
        for file in sorted(found, key=natural_order):
            files.setdefault(file.resolve(), file)
    return list(files.values())
