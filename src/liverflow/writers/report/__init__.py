"""The pages: a result's report, and what the index, the evaluation and `review` share with it."""
