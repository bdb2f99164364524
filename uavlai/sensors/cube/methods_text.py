"""How cubes were measured, in sentences for a paper."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from uavlai.methods.vegetation.indices import DEFAULT_INDICES
from uavlai.results.words import counted, in_words, span
from uavlai.sensors.plants.examples import examples_sentences
from uavlai.settings import Settings


def methods(settings: Settings, table: pd.DataFrame, records: Sequence[Mapping[str, Any]]) -> list[str]:
    ranges = dict.fromkeys(file["wavelengths"] for record in records for file in record["files"])
    sentences = [f"Reflectance was read from {' or '.join(ranges)}."]
    if cameras := dict.fromkeys(record["camera"] for record in records if record.get("camera")):
        sentences.append(f"The wavelengths are those of the camera ({in_words(list(cameras))}).")
    if any(file["wavelengths_from"] == "nominal" for record in records for file in record["files"]):
        sentences.append("Bands that were known only by name were given nominal wavelengths.")
    if rules := [record["mask"] for record in records if record["mask"]]:
        guard, nm = (span(rule[name] for rule in rules) for name in ("ndvi", "nir_nm"))
        follows = settings.recipe.unmix_cover
        sentences += [
            f"Plant pixels had a reflectance of at least {rules[0]['nir']:g} at {nm} nm"
            + " (less in dim light)" * follows
            + f" and an NDVI of at least {guard}" * bool(guard)
            + ".",
            "Cover is the mean of each pixel's share of leaf, from linear unmixing of red and near infrared "
            "between the flight's soil and leaves, corrected for shade and blur by a small neural network "
            "that was trained on simulated scenes."
            if follows
            else "Cover is their share of the plot.",
        ]
    sentences += examples_sentences("cubes", records)
    if unmasked := len(records) - len(rules):
        sentences.append(
            f"On {counted(unmasked, 'flight')} the bands allowed no mask, so spectra include soil."
        )
    indices = []
    for name in records[0]["bands_nm"]:
        used = [record["bands_nm"][name] for record in records if record["bands_nm"].get(name)]
        if used:
            bands = ", ".join(span((own[role] for own in used), ".0f") for role in used[0])
            index = DEFAULT_INDICES[name]
            indices.append(f"{index.label} ({bands} nm; {index.source})")
    if indices:
        sentences.append(f"Each plot's mean {'plant ' * bool(rules)}spectrum gave {in_words(indices)}.")
    if "hsi_temperature" in table:
        sentences.append("Canopy temperature is the median of the thermal band over the plant pixels.")
    return sentences
