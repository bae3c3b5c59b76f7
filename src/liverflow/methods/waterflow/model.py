"""A trained water flow model, and its form in a model file."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.volume import Array
from liverflow.methods.waterflow.atlas import BINS, CELLS_SHAPE, MAP_SHAPE, Atlas
from liverflow.methods.waterflow.classifier import HIDDEN_UNITS, Classifier
from liverflow.methods.waterflow.curves import CURVES_SHAPE
from liverflow.methods.waterflow.features import FEATURES
from liverflow.methods.waterflow.settings import SHIPPED, Settings, changed
from liverflow.modelfile import ModelFile, shipped_model_path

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
class Contrast:
    """What was learnt from the scans of one kind of contrast."""

    name: str
    atlas: Atlas
    classifier: Classifier
    outline_level: float = 0.5  # stands where the settings give none
    curves: Array | None = None  # of the transfer function, if it was trained with them


@dataclass(frozen=True, eq=False)
class Model:
    settings: Settings
    contrasts: tuple[Contrast, ...]

    @property
    def has_curves(self) -> bool:
        return self.contrasts[0].curves is not None

    @classmethod
    def from_file(cls, file: ModelFile) -> Model:
        """The arrays have a first axis for the contrasts. Release 0.1 wrote one contrast and no list."""
        try:
            settings = Settings(**{"own_spreads": 0.0, **file.settings["method"]})
            listed = file.settings.get("contrasts", [{"name": ""}])
            shapes = _SHAPES | ({"curves": CURVES_SHAPE} if "curves" in file.arrays else {})
            arrays = {
                name: file.arrays[name].reshape(len(listed), *shape).astype(np.float32, copy=False)
                for name, shape in shapes.items()
            }
            contrasts = []
            for n, entry in enumerate(listed):
                atlas, classifier = (
                    {field.name: arrays[field.name][n] for field in fields(part)}
                    for part in (Atlas, Classifier)
                )
                entry = dict(entry)
                curves = arrays["curves"][n] if entry.pop("has_curves", False) else None
                contrasts.append(
                    Contrast(
                        atlas=Atlas(**atlas), classifier=Classifier(**classifier), curves=curves, **entry
                    )
                )
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                "the water flow model is damaged, or needs a newer release of liverflow"
            ) from error
        return cls(settings, tuple(contrasts))

    def to_file(self, *, training_data: str, licence: str) -> ModelFile:
        listed = [{"name": each.name, "outline_level": each.outline_level} for each in self.contrasts]
        parts = [{**vars(each.atlas), **vars(each.classifier)} for each in self.contrasts]
        arrays = {name: np.array([each[name] for each in parts], np.float32) for name in _SHAPES}
        if self.has_curves:
            # Releases before the curves refuse an entry with this key, rather than run without them.
            listed = [{**entry, "has_curves": True} for entry in listed]
            arrays["curves"] = np.array([each.curves for each in self.contrasts], np.float32)
            arrays |= {field.name: arrays[field.name].astype(np.float16) for field in fields(Atlas)}
        return ModelFile.create(
            "waterflow",
            {"method": asdict(self.settings), "contrasts": listed, "limits": {}},
            arrays,
            training_data=training_data,
            licence=licence,
        )


def model_with(changes: str, path: Path | None) -> ModelFile:
    """A model file under other settings, and so of another version.

    The map for a fixed field of view is another than the aligned one, so a shipped model has each.
    """
    shipped = "waterflow" if changed(SHIPPED, changes).adapt_to_scan else "waterflow-paper"
    file = ModelFile.load(path or shipped_model_path(shipped))
    if file.provenance.method != "waterflow":
        raise InputError(f"{path}: a {file.provenance.method} model, but settings are for the water flow")
    model = Model.from_file(file)
    settings = changed(model.settings if path else SHIPPED, changes)
    if settings.adapt_to_scan != model.settings.adapt_to_scan:
        raise InputError(f"{path}: adapt_to_scan cannot change after training; train with these settings")
    if settings.transfer == "curves" and not model.has_curves:
        settings = replace(settings, transfer="local")
    terms = {"training_data": file.provenance.training_data, "licence": file.provenance.licence}
    return Model(settings, model.contrasts).to_file(**terms)
