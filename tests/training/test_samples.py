"""What the training paints, on a scan that shows nothing but its liver."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.training.network import diseases, inventions
from liverflow.training.network.architecture import LiverNet
from liverflow.training.network.frames import draw_frame, read_column
from liverflow.training.network.masses import Mass, Masses, make_room, paint_masses
from liverflow.training.network.muon import Muon
from liverflow.training.network.samples import draw_batch
from liverflow.training.network.subjects import subject_from_mri
from liverflow.training.network.warps import varied_anatomy


@pytest.fixture(scope="module")
def subject():
    scan, liver = synthetic_abdomen()
    return subject_from_mri(scan.with_array(liver * 100.0), liver)


def columns(subject, count):
    for seed in range(count):
        random = np.random.default_rng(seed)
        frame = draw_frame(random, subject, (13, 112, 128))
        column = read_column(frame, varied_anatomy(random, frame, nodular=False), subject.paint(random))
        if column.liver.sum() > 5000:
            yield random, column


def test_samples_keep_the_label_on_the_liver(subject):
    batches = [draw_batch([subject], seed=0, step=step) for step in range(4)]
    agreement = [
        np.corrcoef(stack[1].ravel(), labels[0].ravel())[0, 1]
        for batch in batches
        for stack, labels in zip(batch.stacks, batch.outlined, strict=True)
        if labels[0].sum() > 500
    ]
    assert np.median(agreement) > 0.8


@pytest.mark.parametrize(
    "disease",
    [
        diseases.other_signal,
        diseases.swap,
        diseases.iron,
        diseases.fibrosis,
        inventions.other_texture,
        inventions.spoil,
    ],
)
def test_a_change_of_signal_keeps_the_label(subject, disease):
    changed = []
    for random, column in columns(subject, 6):
        signal, liver = column.signal.copy(), column.liver.copy()
        disease(random, column)
        assert np.array_equal(column.liver, liver)
        changed.append(not np.allclose(column.signal, signal, atol=0.01))
    assert np.mean(changed) > 0.5


def press(random, column):
    intruder = inventions.draw_intruder(random, column.frame, column.sources_mm.copy())
    inventions.paint_intruder(random, intruder, column)


@pytest.mark.parametrize("disease", [diseases.resection, diseases.atrophy, inventions.cavity, press])
def test_what_takes_the_livers_place_is_no_liver(subject, disease):
    kept = []
    for random, column in columns(subject, 6):
        signal, liver = column.signal.copy(), column.liver.copy()
        disease(random, column)
        changed = np.abs(column.signal - signal) > 0.3 * signal.max()
        assert np.count_nonzero(column.liver[changed] >= 0.9) <= 0.1 * np.count_nonzero(changed)
        kept.append(column.liver.sum() / liver.sum())
    assert 0.2 < np.mean(kept) < 0.95


def test_an_effusion_fills_only_what_is_dark_and_no_liver(subject):
    filled = 0
    for random, column in columns(subject, 6):
        signal, liver = column.signal.copy(), column.liver.copy()
        diseases.effusion(random, column)
        assert np.array_equal(column.liver > 0.5, liver > 0.5)
        assert np.allclose(column.signal[liver > 0.5], signal[liver > 0.5])
        filled += np.count_nonzero(column.signal > signal + 0.05 * column.liver_signal)
    assert filled > 1000


def test_a_mass_that_pushes_adds_its_volume_to_the_liver(subject):
    random, column = next(columns(subject, 6))
    frame = column.frame
    masses = Masses([Mass(np.array([0, *frame.liver_mm.mean(axis=0)[1:]], np.float32), 30, push=0.9)])
    sources_mm = column.sources_mm.copy()
    make_room(masses, frame, sources_mm)
    pushed = read_column(frame, sources_mm, column.palette)
    paint_masses(random, masses, pushed)
    assert (pushed.liver >= pushed.mass - 1e-5).all()
    assert 30 < (pushed.liver.sum() - column.liver.sum()) * frame.step_mm.prod() / 1000 < 130


def test_a_slice_sees_along_its_own_column_only():
    torch.manual_seed(0)
    network = LiverNet().eval()
    for layer in network.across:
        torch.nn.init.ones_(layer.bn.weight)
    stacks = torch.randn(8, 3, 32, 32)
    altered = torch.cat([stacks[:1] + 5, stacks[1:]])
    with torch.no_grad():
        change = (network(stacks, 2)[0] - network(altered, 2)[0]).abs().amax((1, 2, 3))
    assert (change > 0).tolist() == [True] * 4 + [False] * 4


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_optimiser_steps_as_pytorchs_does(dtype):
    torch.manual_seed(0)
    gradient = torch.randn(32, 16, 3, 3)
    kernel = torch.zeros_like(gradient, memory_format=torch.channels_last)
    matrix = torch.zeros(32, 144)
    kernel.grad, matrix.grad = gradient, gradient.permute(0, 2, 3, 1).reshape(32, -1).clone()
    ours = Muon([kernel], dtype)
    ours.param_groups[0]["lr"] = 1
    ours.step()
    torch.optim.Muon([matrix], 1, momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw").step()
    assert torch.allclose(kernel.permute(0, 2, 3, 1).reshape(32, -1), matrix, atol=0.03)


@pytest.mark.parametrize(("fat", "border"), [(1.5, 1.25), (-1.5, 0.25)])
def test_fat_cancels_the_liver_at_a_new_border_only_in_opposed_phase(subject, fat, border):
    _, column = next(columns(subject, 6))
    column.palette = replace(column.palette, fat=fat)
    column.signal[:] = column.liver[:] = 1
    column.cover(np.full_like(column.liver, 0.5), np.float32(1.5), is_liver=False, is_fat=True)
    assert np.allclose(column.signal, border)
    assert np.allclose(column.liver, 0.5)
