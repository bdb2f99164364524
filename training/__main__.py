"""Fit the network of the RGB plant mask, which takes about a quarter of an hour on one core.

Each SET is a folder that holds a folder of images and one of masks. The weights are shipped, so use only
sets whose licence allows that. docs/methods-rgb.md lists the ones behind the present weights.
"""

import argparse
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from training import views
from training.fit import fit, refine
from training.lessons import Lessons, lessons_of
from training.views import View
from uavlai.methods.vegetation import leaf_network
from uavlai.methods.vegetation.leaf_network import SceneNetwork
from uavlai.methods.vegetation.leaf_share import PLANT_SHARE, leaf_shares, share_rule
from uavlai.methods.vegetation.patch import Patch

Draw = Callable[[Generator], Iterable[View]]
Halves = dict[tuple[str, str], list[View]]
"""Photographs by the name of their set, and by "even" or "odd" for their places in it."""
_FACTORS = (1, 4, 12)
# Steps of refining for each step of the fit, and the images that it draws twice as often.
_REFINING, _HARDEST = 3 / 28, ("straw", "dense")


def sources(halves: Halves) -> Iterator[tuple[str, int, Draw]]:
    """Each kind of training image: its name, how many pictures to make, and what makes the views of one."""
    yield "drawn", 1200, lambda random: views.drawn_views(random, None)
    yield "blotches", 1100, views.blotch_views
    # A program that makes a mosaic coarser mixes stored levels, where a camera mixes light.
    yield "resampled", 600, partial(views.blotch_views, resampling=1)
    yield "painted", 7000, views.painted_views
    yield "shaded", 3000, views.shaded_views
    yield "straw", 5000, views.straw_views  # It is easily taken for a yellowing crop.
    yield "dull", 1800, views.dull_plot_views  # Such a plot is easily taken for shaded soil.
    yield "trials", 1400, views.trial_views
    yield "dark", 500, partial(views.trial_views, brightest=0.15)
    yield "stands", 3000, views.stand_views
    yield "cereals", 1200, partial(views.stand_views, narrow=True)
    yield "dense", 700, partial(views.stand_views, dense=True)
    yield "swards", 5000, views.sward_views
    for (name, half), photographs in halves.items():
        for kind, count, draw in (
            ("plain", 900 * math.sqrt(len(photographs)), views.photograph_views),
            ("planted", 45, views.drawn_views),
            ("heaped", 70, views.heaped_views),
        ):
            yield f"{kind}-{name}-{half}", round(count), _of_any(draw, photographs)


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


def _joined(parts: Iterable[Lessons]) -> Lessons:
    return Lessons(*map(np.concatenate, zip(*parts, strict=True)))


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
    parser.add_argument("sets", type=Path, nargs="+", metavar="SET")
    parser.add_argument(
        "--leave-out",
        metavar="NAME",
        help="Fit without the set of this name, or without the 'even' or 'odd' photographs of every set. "
        "Score on those, and save nothing.",
    )
    parser.add_argument("--cache", type=Path, help="A folder that keeps the training images between runs.")
    parser.add_argument("--steps", type=int, default=14_000)
    given = parser.parse_args()
    sets = {folder.name: views.read_photographs(folder) for folder in sorted(given.sets)}
    halves = {(name, half): sets[name][i::2] for name in sets for i, half in enumerate(("even", "odd"))}
    left_out = {key: halves.pop(key) for key in list(halves) if given.leave_out in key}
    if given.leave_out and not left_out:
        parser.error(f"no set is called {given.leave_out}")
    kinds = {source[0]: made(*source, given.cache) for source in sources(halves)}
    hardest = [kinds[name] for name in _HARDEST]
    lessons = _joined(kinds.pop(name) for name in list(kinds))
    network, lessons = fit(np.random.default_rng(0), lessons, given.steps), _joined([lessons, *hardest])
    network = refine(np.random.default_rng(1), network, lessons, round(_REFINING * given.steps))
    for name in dict.fromkeys(name for name, _ in left_out):
        photographs = [photograph for key in left_out if name in key for photograph in left_out[key]]
        f1, *errors = np.mean([scores(network, photograph) for photograph in photographs], axis=0)
        print(f"{name}: F1 {f1:.3f}; cover error at x {_FACTORS} {np.round(errors, 3)}")
    if not left_out:
        arrays = (np.float32(array) for array in (network.mean, network.deviation, *network.layers))
        np.savez(Path(leaf_network.__file__).with_name(leaf_network.WEIGHTS_FILE), *arrays)


if __name__ == "__main__":
    main()
