"""The potato study's best model: a random forest on all sensors, searched indices and the bands of RFECV."""

from dataclasses import replace

import numpy as np

from uavlai.errors import InputError
from uavlai.models.data.layout import SPECTRAL
from uavlai.models.data.procedure import NIR_FROM_NM
from uavlai.models.estimators.base import Regressor, TrainingSet
from uavlai.models.estimators.functions import Blend, IndexForest, index_values
from uavlai.models.estimators.named import RandomForest
from uavlai.models.estimators.transforms import FEWEST_BANDS
from uavlai.models.selection.band_search import BandSearch
from uavlai.models.selection.elimination import RecursiveElimination


class FusionForest(Regressor):
    """The searched indices take the place of those on fixed bands. `nir_from_nm` is as for `BandSearch`."""

    nir_from_nm = NIR_FROM_NM

    def _fit(self, training: TrainingSet) -> Blend:
        X, layout, tuning = training.X, training.layout, training.tuning
        if len(layout.bands) < FEWEST_BANDS:
            raise InputError(
                "The model 'fusion' searches bands, and these predictors have none. Extract with --cube and "
                "keep the bands among the --features, or use --model rfr."
            )
        search = BandSearch(layout.wavelengths, self.nir_from_nm).fit(X[:, layout.bands], training.y)
        indices, bands = list(search.bands_), layout.bands[search.columns_]
        spectral = np.concatenate([layout.bands, layout.deviations])
        rfecv = RecursiveElimination("forest", tuning.folds, training.seed, n_jobs=1)
        replaced = [f"{SPECTRAL}_{name}" for name in indices]
        others = [column for column in layout.others if layout.names[column] not in replaced]
        columns = np.array([*others, *spectral[rfecv.fit(tuning.X[:, spectral], tuning.y).support_]])

        values = index_values(indices, X[:, bands])
        usual = np.nanmedian(values, axis=0)
        inputs = np.hstack([X[:, columns], np.where(np.isnan(values), usual, values)])
        forest = RandomForest(training.seed).fit(inputs, training.y, training.groups)
        (member,) = forest.function_.members
        names = [layout.names[column] for column in columns] + [
            f"{row['index']} ({', '.join(f'{nm:g}' for nm in row['searched_nm'].values())} nm)"
            for row in search.table_
        ]
        function = IndexForest(columns, indices, bands, usual, member.function, names)
        label = "a random forest on all sensors, searched indices and the bands kept by RFECV"
        return Blend([replace(member, name=label, function=function)])
