"""Rebuild the shipped water flow models, with the shipped settings and the paper's, from the public data.

python -m recipes.waterflow DATA
"""

from liverflow.methods.waterflow.model import Model
from liverflow.methods.waterflow.settings import PAPER, SHIPPED
from liverflow.modelfile import shipped_model_path
from liverflow.training.pairs import read_pairs
from liverflow.training.waterflow import fit_contrast
from testbed.scripts import data_parser

FOLDERS = {"fat-suppressed T2": "chaos-t2", "T1 in-phase": "chaos-t1", "T1 opposed-phase": "chaos-t1-opposed"}


def chaos_pairs(data):
    """By contrast, the same patients in the same order."""
    return {name: read_pairs(data / folder, label=1) for name, folder in FOLDERS.items()}


def fit_model(pairs_by_contrast, settings=SHIPPED):
    return Model(
        settings, tuple(fit_contrast(name, pairs, settings) for name, pairs in pairs_by_contrast.items())
    )


def main():
    pairs = chaos_pairs(data_parser(__doc__).parse_args().data)
    for name, settings in (("waterflow", SHIPPED), ("waterflow-paper", PAPER)):
        model = fit_model(pairs, settings).to_file(
            training_data="CHAOS T2-SPIR, T1 in-phase and opposed-phase, 16 patients "
            "(Kavur et al. 2021, doi 10.5281/zenodo.3431873)",
            licence="CC BY-NC-SA 4.0",
        )
        model.save(shipped_model_path(name))
        print(f"{name} {model.provenance.version}", flush=True)


if __name__ == "__main__":
    main()
