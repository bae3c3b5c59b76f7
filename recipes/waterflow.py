"""Rebuild the shipped water flow models, with the shipped settings and the paper's, from the public data.

python -m recipes.waterflow DATA
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from liverflow.methods.waterflow.model import Model
from liverflow.methods.waterflow.settings import PAPER, SHIPPED
from liverflow.modelfile import shipped_model_path
from liverflow.training.waterflow import fit_contrast, with_classifier, with_curves
from liverflow.training.waterflow_atlas import learn_atlas
from recipes.public_data import btcv_subjects
from recipes.waterflow_scans import T2, WATER, chaos_pairs, made_from_chaos, painted_pairs
from testbed.scripts import data_parser

CHAOS = (
    "CHAOS T2-SPIR, T1 in-phase and opposed-phase, 16 patients "
    "(Kavur et al. 2021, doi 10.5281/zenodo.3431873)"
)
BTCV = "BTCV CT painted as MRI, 30 patients (Landman et al. 2015)"
LICENCE = "CC BY-NC-SA 4.0"
# The atlases learn from every scan. The curves learn from all real scans, from all dark livers on T2, as
# those are the hardest to tell from the wall, and from one in so many others.
MADE_STRIDE, PAINTED_STRIDE = 4, 6
CLASSIFIER_STRIDE = 3  # of the scans that the curves learn from


class PublicScans:
    """All that the shipped model learns from. Each part is read or made when it is first needed."""

    def __init__(self, data):
        self.data = data

    @cached_property
    def real(self):
        return chaos_pairs(self.data)

    @cached_property
    def made(self):
        return made_from_chaos(self.real)

    @cached_property
    def painted(self):
        return painted_pairs(list(btcv_subjects(self.data / "btcv-ct")))

    @cached_property
    def painted_atlases(self):
        return {name: learn_atlas(pairs, SHIPPED) for name, pairs in self.painted.items() if name != WATER}

    def model_without(self, patients=()):
        """The shipped model's recipe, without any scan that stems from these CHAOS patients."""
        real, made = (
            {name: [pair for pair in pairs if pair.name not in patients] for name, pairs in each.items()}
            for each in (self.real, self.made)
        )
        by_contrast = real | made | {WATER: made[WATER] + self.painted[WATER]}
        atlases = {name: learn_atlas(pairs, SHIPPED) for name, pairs in by_contrast.items()}
        hardest = made.pop(f"{T2}, dark liver")
        lessons = _some(real, 1) + hardest + _some(made, MADE_STRIDE) + _some(self.painted, PAINTED_STRIDE)
        model = with_curves(_with_one_map(atlases | self.painted_atlases), lessons, SHIPPED)
        return with_classifier(model, lessons[::CLASSIFIER_STRIDE])


def _some(pairs_by_contrast, stride):
    """Other patients for each contrast."""
    return [
        pair for n, pairs in enumerate(pairs_by_contrast.values()) for pair in pairs[n % stride :: stride]
    ]


def _with_one_map(atlases):
    """A liver's shape does not depend on the contrast, so each contrast gets the map of all patients."""
    liver_map = np.mean([atlas.liver_map for atlas in atlases.values()], axis=0)
    return {name: replace(atlas, liver_map=liver_map) for name, atlas in atlases.items()}


def save(model, name, training_data):
    file = model.to_file(training_data=training_data, licence=LICENCE)
    file.save(shipped_model_path(name))
    print(f"{name} {file.provenance.version}", flush=True)


def main():
    scans = PublicScans(data_parser(__doc__).parse_args().data)
    save(scans.model_without(), "waterflow", f"{CHAOS}; {BTCV}")
    contrasts = tuple(fit_contrast(name, pairs, PAPER) for name, pairs in scans.real.items())
    save(Model(PAPER, contrasts), "waterflow-paper", CHAOS)


if __name__ == "__main__":
    main()
