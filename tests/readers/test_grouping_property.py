"""Made-up studies, spoiled as exports are, yield their true stacks or a refusal that names the cause.

Frames are made in memory, so that many studies take little time. A frame's "pixels" name its true stack.
"""

import random
import re
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from liverflow.readers.dicom.files import one_file
from liverflow.readers.dicom.geometry import geometry_of
from liverflow.readers.dicom.grouping import into_series, split_series
from liverflow.readers.dicom.survey import survey
from liverflow.readers.kind import ImageKind
from testbed.dicom_builder import write_series
from tests.readers.scans import AXIAL

PLANES = [(1, 0, 0, 0, 1, 0), (1, 0, 0, 0, 0, -1), (0, 1, 0, 0, 0, -1)]
TAGS = {
    "contrast": ["echo_number", "echo_time_ms", "b_value", "flip_angle"],
    "timing": ["temporal_position", "acquisition", "trigger_ms"],
    "series": ["number"],
    "kind": ["component"],
}
CAUSES = r"stray or missing|slice (is )?missing|tells them apart"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = write_series(tmp_path_factory.mktemp("template"), np.ones((2, 2, 1)), AXIAL)
    return next(survey([one_file(Path(folder, "0000.dcm"))], None))[0]


def true_stacks(template, rng):
    """Lists of frames. `index` is the stack's number times 100 plus the slice's."""
    stacks = []
    for series in range(rng.randint(1, 2)):
        count = rng.randint(8, 14)
        echo_tags = rng.choice([["echo_number"], ["echo_time_ms"], ["echo_number", "echo_time_ms"]])
        time_tags = rng.sample(TAGS["timing"], rng.randint(1, 2))
        sizes = [rng.choice(choices) for choices in ([1, 1, 2, 3], [1, 1, 2, 3], [1, 1, 2], [1, 1, 1, 3])]
        for echo, phase, part, plane in product(*map(range, sizes)):
            normal = np.cross(PLANES[plane][:3], PLANES[plane][3:])
            common = replace(
                template,
                series=template.series._replace(uid=f"1.{series}", number=series + 1),
                orientation=tuple(map(float, PLANES[plane])),
                kind=template.kind._replace(component=("magnitude", "phase")[part]),
                contrast=template.contrast._replace(flip_angle=10, **dict.fromkeys(echo_tags, echo + 1)),
                timing=template.timing._replace(**dict.fromkeys(time_tags, phase + 1)),
            )
            numbers = range(100 * len(stacks), 100 * len(stacks) + count)
            stacks.append(
                [
                    replace(common, index=n, ordinal=n, position=tuple(5.0 * (n % 100) * normal))
                    for n in numbers
                ]
            )
    return stacks


def with_odd_tag(frame, rng):
    """A value that no frame has, another stack's value, or none."""
    group = rng.choice(list(TAGS))
    if group == "kind":
        return replace(
            frame,
            kind=rng.choice([ImageKind(), frame.kind._replace(component=rng.choice(["real", "phase"]))]),
        )
    odd = getattr(frame, group)._replace(**{rng.choice(TAGS[group]): rng.choice([99, 2, None])})
    return replace(frame, **{group: odd})


def spoiled(stacks, rng, *, lose):
    """Each position of each plane has at most one fault: two can forge a stack that no reader could tell."""
    frames = [frame for stack in stacks for frame in stack]
    by_place = {
        (frame.series, frame.orientation, frame.position): frame for frame in rng.sample(frames, len(frames))
    }
    for frame in rng.sample(list(by_place.values()), rng.randint(1, 2)):
        fault = rng.choice(["tag", "tag", "copy", "odd copy", *(["lost"] if lose else [])])
        inner = 0 < frame.index % 100 < len(stacks[frame.index // 100]) - 1  # a lost end leaves no trace
        if fault == "tag" or (fault == "lost" and inner):
            frames.remove(frame)
        if fault != "lost":
            copy = replace(frame, instance=replace(frame.instance, uid=str(rng.random())))
            frames.append(copy if fault == "copy" else with_odd_tag(copy, rng))
    return rng.sample(frames, len(frames))


def outcome(frames):
    """The numbers of the frames in each stack that is accepted, and the refusals."""
    parts = [
        part for series in into_series(frames) for part in split_series(series, lambda frame: frame.index)
    ]
    geometries = [geometry_of(*part) for part in parts]
    accepted = [
        [frame.index for frame in each.frames] for each in geometries if not each.fault and each.frames[1:]
    ]
    return sorted(accepted), [each.fault for each in geometries if each.fault]


def test_a_spoiled_study_never_yields_a_wrong_stack(template):
    whole = 0
    for seed in range(300):
        rng = random.Random(seed)
        stacks = true_stacks(template, rng)
        truth = [[frame.index for frame in stack] for stack in stacks]
        accepted, refusals = outcome(spoiled(stacks, rng, lose=seed % 3 == 0))
        assert all(stack in truth for stack in accepted), seed
        assert all(re.search(CAUSES, refusal) for refusal in refusals), seed
        assert accepted == truth or refusals, seed
        whole += accepted == truth
    assert whole > 250
