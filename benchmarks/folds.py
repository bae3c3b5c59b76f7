"""Cross-validation by patient for the water flow's benchmarks."""

FOLDS = 4


def folds(items):
    """(training, held back) for each fold. In order of name, every fourth patient is held back."""
    for fold in range(FOLDS):
        yield [item for n, item in enumerate(items) if n % FOLDS != fold], items[fold::FOLDS]
