"""What recipes, benchmarks and tests share: labelled cases, folds, and ways to drive the program."""
