"""Fit the network of the RGB plant mask, which takes about four minutes on one core.

PHOTOGRAPHS is a folder with a folder for each set, which holds `images` and `masks`. The weights are shipped,
so use only sets whose licence allows that. docs/methods-rgb.md lists the ones behind the present weights.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator

from training import views
from training.fit import fit
from training.lessons import Lessons, lessons_of
from training.views import View
from uavlai.methods.vegetation import leaf_network
from uavlai.methods.vegetation.leaf_network import SceneNetwork
from uavlai.methods.vegetation.leaf_share import PLANT_SHARE, leaf_shares, share_rule
from uavlai.methods.vegetation.patch import Patch

Draw = Callable[[Generator], Iterable[View]]
_FACTORS = (1, 4, 12)


def sources(sets: dict[str, list[View]]) -> Iterator[tuple[str, int, Draw]]:
    """Each kind of training image: its name, how many pictures to make, and what makes the views of one."""
    yield "drawn", 1100, lambda random: views.drawn_views(random, None)
    yield "blotches", 800, views.blotch_views
    yield "painted", 3000, views.painted_views
    yield "trials", 700, views.trial_views
    for name, photographs in sets.items():
        for kind, count, draw in (
            ("plain", 450, views.photograph_views),
            ("planted", 110, views.drawn_views),
            ("heaped", 130, views.heaped_views),
        ):
            yield f"{kind}-{name}", count, _of_any(draw, photographs)


def _of_any(draw: Callable[[Generator, View], Iterable[View]], photographs: list[View]) -> Draw:
    return lambda random: draw(random, photographs[random.integers(len(photographs))])


def made(name: str, count: int, draw: Draw, cache: Path | None) -> Lessons:
    path, random = cache and cache / f"{name}.npz", np.random.default_rng(list(name.encode()))
    if path and path.exists():
        return Lessons(**np.load(path))
    lessons = lessons_of(random, (view for _ in range(count) for view in draw(random)))
    if path:
        np.savez(path, **lessons._asdict())
    return lessons


def scores(network: SceneNetwork, photograph: View) -> list[float]:
    """F1 as it is, then the error of cover in pixels of each of _FACTORS."""
    found = []
    for factor in _FACTORS:
        image = np.moveaxis(
            views.shrunk(np.moveaxis(photograph.image, -1, 0).astype(np.float32), factor), 0, -1
        )
        leaf = views.shrunk(photograph.leaf.astype(np.float32), factor)
        patch = Patch(image.round(), *[np.ones(leaf.shape, bool)] * 2)
        shares = leaf_shares(patch, share_rule([patch], network))
        if factor == 1:
            found.append(2 * leaf[shares >= PLANT_SHARE].sum() / (leaf.sum() + np.sum(shares >= PLANT_SHARE)))
        found.append(abs(shares.mean() - leaf.mean()))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("photographs", type=Path, metavar="PHOTOGRAPHS")
    parser.add_argument(
        "--leave-out", metavar="SET", help="Fit without this set, score on it, and save nothing."
    )
    parser.add_argument("--cache", type=Path, help="A folder that keeps the training images between runs.")
    parser.add_argument("--steps", type=int, default=16_000)
    given = parser.parse_args()
    sets = {folder.name: views.read_photographs(folder) for folder in sorted(given.photographs.iterdir())}
    left_out = sets.pop(given.leave_out) if given.leave_out else None
    parts = [made(*source, given.cache) for source in sources(sets)]
    network = fit(
        np.random.default_rng(0), Lessons(*map(np.concatenate, zip(*parts, strict=True))), given.steps
    )
    if left_out:
        f1, *errors = np.mean([scores(network, photograph) for photograph in left_out], axis=0)
        print(f"{given.leave_out}: F1 {f1:.3f}; cover error at x {_FACTORS} {np.round(errors, 3)}")
    else:
        arrays = (np.float32(array) for array in (network.mean, network.deviation, *network.layers))
        np.savez(Path(leaf_network.__file__).with_name(leaf_network.WEIGHTS_FILE), *arrays)


if __name__ == "__main__":
    main()
