from dataclasses import replace

import numpy as np
import pytest

from benchmarks.waterflow import rivals
from benchmarks.waterflow.table1 import body_slices, scores
from liverflow.errors import InputError
from liverflow.evaluation import dice, score
from liverflow.imaging.grid import to_ras
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.methods.waterflow import WaterFlow
from liverflow.methods.waterflow.features import segment_means
from liverflow.methods.waterflow.linking import paint
from liverflow.methods.waterflow.settings import PAPER, SHIPPED
from liverflow.modelfile import ModelFile, shipped_model_path
from liverflow.training.pairs import Pair, read_pairs
from liverflow.training.waterflow import fit_classifier, train_waterflow
from testbed.folds import folds

TERMS = {"training_data": "phantoms", "licence": "none"}


@pytest.fixture(scope="module")
def pairs():
    made = (synthetic_abdomen(seed=seed, spacing_mm=(4, 4, 9)) for seed in range(3))
    return [Pair(str(n), scan, mask, mask) for n, (scan, mask) in enumerate(made)]


def test_a_model_learns_another_contrast_and_survives_its_file(pairs, tmp_path):
    def brighter_liver(pair):
        array = pair.scan.array
        return Pair(pair.name, pair.scan.with_array(np.minimum(array, 600 - array / 2)), pair.mask, pair.mask)

    *training, unseen = map(brighter_liver, pairs)
    steps = []
    train_waterflow(training, **TERMS, progress=lambda *step: steps.append(step)).save(tmp_path / "own.npz")
    assert steps == [(1, 2), (2, 2)]
    assert dice(WaterFlow(ModelFile.load(tmp_path / "own.npz")).predict(unseen.scan).mask, unseen.mask) > 0.85


def test_training_is_seeded(pairs):
    specks = replace(SHIPPED, opening_mm=0)  # so that there are other segments to learn from
    first, again, other = (
        train_waterflow(pairs[:1], **TERMS, seed=seed, settings=specks).provenance for seed in (1, 1, 2)
    )
    assert first == again != other


def test_the_papers_settings_run_through_the_same_code(pairs):
    method = WaterFlow(train_waterflow(pairs[:2], **TERMS, settings=PAPER))
    trace = method.trace(pairs[2].scan)
    assert method.model.settings == PAPER
    assert np.allclose(trace.liver_map[..., 8], trace.liver_map[..., 16], atol=1e-5)
    assert dice(method.predict(pairs[2].scan).mask, pairs[2].mask) > 0.5


def test_the_classifier_runs_without_scikit_learns_scaler():
    features = np.random.default_rng(0).uniform(1, 1000, (300, 8))
    is_liver = features[:, 5] > features[:, 6]
    assert (
        np.mean((fit_classifier(features, is_liver, seed=0).probability(features) > 0.5) == is_liver) > 0.97
    )


def test_segments_of_one_kind_are_refused():
    with pytest.raises(InputError, match="no liver segments"):
        fit_classifier(np.ones((5, 8)), np.zeros(5, bool), seed=0)


def test_real_patients_left_out_of_training(data):
    training, held_back = next(folds(read_pairs(data / "chaos-t2", label=1)))
    method = WaterFlow(train_waterflow(training[::2], **TERMS))
    overlaps = [dice(method.predict(pair.scan).mask, pair.mask) for pair in held_back]
    assert np.mean(overlaps) > 0.88
    assert min(overlaps) > 0.7


@pytest.mark.parametrize(
    "source", [rivals.low_ground, rivals.pixels, rivals.watershed_basins, rivals.whale_clusters]
)
def test_each_rival_offers_candidates_that_can_make_up_the_liver(pairs, source):
    trace = WaterFlow(ModelFile.load(shipped_model_path("waterflow"))).trace(pairs[0].scan)
    segments, features = source(trace)
    assert features.shape == (segments.max(), 8)
    assert dice(paint(segments, segment_means(segments, trace.liver) > 0.5), trace.liver) > 0.85


def test_the_tables_scores_are_those_of_evaluate(pairs):
    index = body_slices(pairs[0])[3]
    found, true = (to_ras(pairs[0].scan.with_array(pair.mask)).array[..., [index]] for pair in pairs[1::-1])
    expected = score(found, true, (1, 1, 1))
    assert scores(pairs[1].mask, pairs[0])[:, index] == pytest.approx(
        [expected.dice, expected.precision, expected.accuracy]
    )
