import numpy as np

from training import views
from training.fit import fit
from training.lessons import lessons_of
from uavlai.methods.vegetation.leaf_share import leaf_shares, share_rule
from uavlai.methods.vegetation.patch import Patch


def test_a_short_fit_learns_painted_scenes():
    random = np.random.default_rng(0)
    painted = [view for _ in range(70) for view in views.painted_views(random)]
    network, errors = fit(random, lessons_of(random, painted[:60]), steps=150), []
    for image, leaf in painted[60:]:
        patch = Patch(image.astype(np.float32), *[np.ones(leaf.shape, bool)] * 2)
        errors.append(np.abs(leaf_shares(patch, share_rule([patch], network)) - leaf).mean())
    assert np.median(errors) < 0.05
