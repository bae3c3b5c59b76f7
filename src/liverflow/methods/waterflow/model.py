"""A trained water flow model, and its form in a model file."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields

import numpy as np

from liverflow.errors import InputError
from liverflow.methods.waterflow.atlas import BINS, CELLS_SHAPE, MAP_SHAPE, Atlas
from liverflow.methods.waterflow.classifier import HIDDEN_UNITS, Classifier
from liverflow.methods.waterflow.features import FEATURES
from liverflow.methods.waterflow.settings import Settings
from liverflow.modelfile import ModelFile

_SHAPES = {
    "liver_map": MAP_SHAPE,
    "appearance": MAP_SHAPE,
    "liver_greys": (BINS,),
    "local_liver_greys": (*CELLS_SHAPE, BINS),
    "local_other_greys": (*CELLS_SHAPE, BINS),
    "hidden_weights": (len(FEATURES), HIDDEN_UNITS),
    "hidden_biases": (HIDDEN_UNITS,),
    "output_weights": (HIDDEN_UNITS,),
    "output_bias": (1,),
}


@dataclass(frozen=True, eq=False)
class Model:
    settings: Settings
    atlas: Atlas
    classifier: Classifier

    @classmethod
    def from_file(cls, file: ModelFile) -> Model:
        try:
            settings = Settings(**file.settings["method"])
            arrays = {name: file.arrays[name].reshape(shape) for name, shape in _SHAPES.items()}
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                "the water flow model is damaged, or needs a newer release of liverflow"
            ) from error
        atlas, classifier = (
            {field.name: arrays[field.name] for field in fields(part)} for part in (Atlas, Classifier)
        )
        return cls(settings, Atlas(**atlas), Classifier(**classifier))

    def to_file(self, *, training_data: str, licence: str) -> ModelFile:
        arrays = {**vars(self.atlas), **vars(self.classifier)}
        return ModelFile.create(
            "waterflow",
            {"method": asdict(self.settings), "limits": {}},
            {name: array.astype(np.float32) for name, array in arrays.items()},
            training_data=training_data,
            licence=licence,
        )
