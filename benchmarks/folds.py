"""Cross-validation by patient for the water flow's benchmarks."""


def folds(items, count=4):
    """(training, held back) for each fold. In order of name, every `count`th patient is held back."""
    for fold in range(count):
        yield [item for n, item in enumerate(items) if n % count != fold], items[fold::count]
