"""Read a TOML file of settings."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file
from uavlai.settings import Settings

MOST_BYTES = 2_000_000


def read_toml(path: PathLike) -> dict[str, Any]:
    """The content of a `--config` or season file."""
    file = existing_file(path)
    if file.stat().st_size > MOST_BYTES:
        raise InputError(
            f"{path}: is over {MOST_BYTES // 10**6} MB, so it is no settings file. Check the path."
        )
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: is not valid TOML: {error}. Write `name = value`, with text in straight quotes, "
            "decimal points in numbers, and / in paths."
        ) from None


def read_settings(
    config: PathLike | Settings | None, overrides: Mapping[str, Any], defaults: Settings | None = None
) -> Settings:
    """The settings of a `--config` file, at its top or under `[settings]`, with the overrides given."""
    base = defaults or Settings()
    if config is None or isinstance(config, Settings):
        base = config or base
    else:
        values = read_toml(config)
        sections = [values.pop(key) for key in list(values) if key.lower() == "settings"]
        try:
            for section in sections:
                if not isinstance(section, dict):
                    raise InputError("Write [settings] as a heading, with the settings below it.")
                values |= section
            base = base.changed(**values)
        except InputError as error:
            raise InputError(f"{config}: {error}") from None
        base = base.anchored(Path(config).parent)
    given = {name: value for name, value in overrides.items() if value is not None}
    return base.changed(**given).anchored(Path())
