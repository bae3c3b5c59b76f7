"""The days between a subject's scans, and which studies in a plain folder are one patient's.

Only days from the subject's first scan are kept. Dates and names identify the patient.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from liverflow.cohort.inputs import Input
from liverflow.readers import is_image_file
from liverflow.store.workspace import Workspace
from liverflow.system.files import digest, read_json

if TYPE_CHECKING:
    from liverflow.readers.dicom.visit import StudyVisit

_CACHE_NAME = ".liverflow-visits.json"
_NOBODYS_ID = re.compile(r"(anon(ym\w*?(ed|ous))?|unknown|none|removed|patient|test|[0x*_-]*)", re.I)
_Link = tuple[str | None, str | None, int]  # a subject, a visit and its day


def with_visits(inputs: list[Input], workspace: Workspace, *, name_subjects: bool) -> list[Input]:
    """Without `name_subjects`, only the inputs that have a subject are dated."""
    counts = Counter(each.subject for each in inputs)
    studies = [
        each
        for each in inputs
        if not (each.fault or each.left_out or is_image_file(each.name))
        and counts[each.subject] > 1
        and (each.subject or name_subjects)
    ]
    if len(studies) < 2:
        return inputs
    path, state = workspace.directory / _CACHE_NAME, digest([(each.key, each.stamp) for each in studies])
    if (known := read_json(path)).get("state") != state:
        known = {"state": state, "links": _links(studies)}
        workspace.write_json(path, known)
    links = (known["links"].get(each.key) for each in inputs)
    return [
        replace(each, subject=link[0], visit=link[1], day=link[2]) if link else each
        for each, link in zip(inputs, links, strict=True)
    ]


def _links(studies: Sequence[Input]) -> dict[str, _Link]:
    from liverflow.readers.dicom.visit import visit_of

    by_subject = defaultdict(list)
    for study in studies:
        if (visit := visit_of(study.scan())) and (
            study.subject or not _NOBODYS_ID.fullmatch(visit.person[0])
        ):
            by_subject[study.subject or visit.person].append((visit, study))
    links: dict[str, _Link] = {}
    for found in by_subject.values():
        found.sort(key=lambda pair: (pair[0].day, pair[0].time))
        first_visit, first = found[0]
        if first.subject:
            links |= {
                each.key: (each.subject, each.visit, visit.day - first_visit.day) for visit, each in found
            }
        elif found[-1][0].day > first_visit.day:  # an anonymiser may give all its patients one ID and date
            links |= _named(found)
    return links


def _named(found: Sequence[tuple[StudyVisit, Input]]) -> dict[str, _Link]:
    """A second copy of a study is no visit."""
    first_visit, first = found[0]
    subject, links, on_day = f"patient-{digest(first.study)[:8]}", {}, Counter[int]()
    for visit, study in {study.study: (visit, study) for visit, study in found}.values():
        day = visit.day - first_visit.day
        on_day[day] += 1
        links[study.key] = (subject, f"day {day}" + (f" ({on_day[day]})" if on_day[day] > 1 else ""), day)
    return dict(links)
