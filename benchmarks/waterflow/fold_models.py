"""The shipped water flow's recipe, run four times, each without a quarter of the CHAOS patients."""

from pathlib import Path
from tempfile import TemporaryDirectory

from recipes.waterflow_scans import T2
from testbed.folds import folds
from testbed.scripts import data_parser


def argument_parser(doc):
    parser = data_parser(doc)
    parser.add_argument(
        "--models", type=Path, metavar="DIR", help="keep the folds' models here, and reuse them"
    )
    return parser


def fold_models(scans, kept_in=None):
    """(the names of the patients held back, the file of a model that has not seen them) for each fold."""
    with TemporaryDirectory() as temporary:
        folder = kept_in or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for number, (_, held_back) in enumerate(folds([pair.name for pair in scans.real[T2]])):
            path = folder / f"fold-{number}.npz"
            if not path.exists():
                scans.model_without(held_back).to_file(training_data="", licence="").save(path)
            yield held_back, path


def of_patients(names, pairs_by_contrast):
    """(contrast, pair) for each scan of these patients."""
    return [
        (contrast, pair)
        for contrast, pairs in pairs_by_contrast.items()
        for pair in pairs
        if pair.name in names
    ]
