"""Rebuild the shipped water flow model from the public data.

python -m recipes.waterflow DATA
"""

import sys
from pathlib import Path

from liverflow.modelfile import shipped_model_path
from liverflow.training.pairs import read_pairs
from liverflow.training.waterflow import train_waterflow


def main(data):
    pairs = read_pairs(Path(data) / "chaos-t2", label=1)
    model = train_waterflow(
        pairs,
        training_data=f"CHAOS T2-SPIR, {len(pairs)} patients (Kavur et al. 2021, doi 10.5281/zenodo.3431873)",
        licence="CC BY-NC-SA 4.0",
    )
    model.save(shipped_model_path("waterflow"))
    print(f"model {model.provenance.version}")


if __name__ == "__main__":
    main(*sys.argv[1:])
