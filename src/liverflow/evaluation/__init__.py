"""Scoring masks against references."""

from liverflow.evaluation.metrics import Scores, dice, score

__all__ = ["Scores", "dice", "score"]
