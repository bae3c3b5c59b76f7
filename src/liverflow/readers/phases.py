"""Which series make up its dynamic study, and the phase of each."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from liverflow.measurements.enhancement import Phase, PhaseName
from liverflow.readers.stack import Stack
from liverflow.readers.terms import after_contrast, mentions
from liverflow.readers.timing import Timing

_WORDS: dict[PhaseName, str] = {
    "arterial": r"art(erial)?|hap",
    "portal": r"portal|venous|pvp?",
    "delayed": r"delay(ed)?|equilibrium|transitional|interstitial",
    "hepatobiliary": r"hbp|hepatobiliary|hepatocyte",
}
_OTHER_WEIGHTINGS = r"t2|haste|ssfse|trufi|fiesta|dwi|diff\w*"
_STATED_DELAY = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?)[ _]?(min|sec|s(?![a-z]))")
_LONGEST_ECHO_MS = 30
_ALIKE = 0.2  # the most that one sequence's echo and repetition times differ between its phases
# Seconds from the start of the injection to the start of the series.
_BEGINS_S: dict[PhaseName, float] = {"precontrast": -math.inf, "arterial": 5, "portal": 50, "delayed": 110}
_USUAL_S: dict[PhaseName | None, float] = {"arterial": 20, "portal": 65}
_HEPATOBILIARY_FROM_S = {r"gadoxet\w*|eovist|primovist|eob": 600, r"gadoben\w*|multihance|bopta": 2700}
_NEXT_PHASE_WITHIN_S = 60  # only the arterial phase is followed so soon by another
_DAY_S = 86_400


@dataclass(frozen=True, eq=False)
class TimedSeries:
    stack: Stack
    timing: Timing

    @property
    def description(self) -> str:
        return (self.stack.source.description or "").lower()

    @property
    def named(self) -> PhaseName | None:
        """The one phase that its description names."""
        if after_contrast(self.description) is False:
            return "precontrast"
        named = [phase for phase, words in _WORDS.items() if mentions(self.description, words)]
        if "hepatobiliary" in named:
            named = [phase for phase in named if phase != "delayed"]
        return named[0] if len(named) == 1 and after_contrast(self.description) else None

    @property
    def stated_delay_s(self) -> float | None:
        found = _STATED_DELAY.search(self.description)
        return float(found[1]) * (60 if found[2] == "min" else 1) if found else None

    @property
    def settings(self) -> tuple[float, float]:
        return self.stack.source.acquisition.echo_time_ms or 0, self.stack.protocol.repetition_time_ms or 0

    @property
    def look(self) -> tuple[object, ...]:
        return self.stack.modality, self.stack.kind.dixon_type, self.stack.plane

    def is_like(self, other: TimedSeries) -> bool:
        pairs = zip(self.settings, other.settings, strict=True)
        return self.look == other.look and all(math.isclose(*pair, rel_tol=_ALIKE) for pair in pairs)


def dynamic_study(series: Sequence[TimedSeries]) -> list[TimedSeries]:
    """Of series that come best first, those that follow the contrast agent, in order of time."""
    t1 = [
        each
        for each in series
        if each.settings[0] < _LONGEST_ECHO_MS and not mentions(each.description, _OTHER_WEIGHTINGS)
    ]
    # The agent alone proves little: it is often stamped on every series of a study.
    telling = [each for each in t1 if after_contrast(each.description) or each.stated_delay_s] or [
        each
        for each in t1
        if (each.stack.source.acquisition.after_contrast or each.stack.time_point)
        and sum(map(each.is_like, t1)) > 1
    ]
    if not telling:
        return []
    look = Counter(each.look for each in telling).most_common(1)[0][0]
    telling = [each for each in telling if each.look == look]
    members = [each for each in t1 if any(map(each.is_like, telling))]
    if not any(each.named == "precontrast" for each in members):
        members += [each for each in t1 if each.look == look and each.named == "precontrast"]
    members.sort(key=lambda each: (each.stack.source.series_number or 0, each.stack.time_point))
    times_s = _times_s(members)
    return members if None in times_s else sorted(members, key=lambda each: times_s[members.index(each)] or 0)


def phases_of(study: Sequence[TimedSeries], *, first_is_precontrast: bool = False) -> list[Phase]:
    """For each series of a `dynamic_study`. The images may have shown that the first is without contrast."""
    times_s, agent = _times_s(study), " ".join(f"{each.timing.agent} {each.description}" for each in study)
    names = _by_header(study)
    if first_is_precontrast and not any(names):
        names[0] = "precontrast"
    stated_s = next((each.timing.injected_s for each in study if each.timing.injected_s), None)
    injected_s = _since(stated_s, study[0].timing.started_s)
    is_stated = injected_s is not None
    injected_s = injected_s if is_stated else _usual_injection_s(study, names, times_s)
    phases = []
    for each, name, time_s in zip(study, names, times_s, strict=True):
        timed_s = None if time_s is None or injected_s is None else time_s - injected_s
        is_alone = sum(other.description == each.description for other in study) == 1
        described_s = each.stated_delay_s if is_alone else None
        delay_s = timed_s if is_stated else described_s
        likely_s = timed_s if delay_s is None else delay_s
        if likely_s is not None and (not name or (name == "delayed" and likely_s > _BEGINS_S["delayed"])):
            name = _by_time(likely_s, agent)
        scale = (each.settings, each.stack.protocol.flip_angle, each.timing.scale)
        phases.append(Phase(each.stack.source.stack_id, name, time_s, delay_s, scale))
    return phases


def _by_header(study: Sequence[TimedSeries]) -> list[PhaseName | None]:
    """A description that several share names only the first of them."""
    names: list[PhaseName | None] = []
    enhanced = [each.stack.source.acquisition.after_contrast for each in study]
    for place, each in enumerate(study):
        is_repeat = any(earlier.description == each.description for earlier in study[:place])
        is_before = enhanced[place] is False or (not any(enhanced[: place + 1]) and any(enhanced))
        if each.named == "precontrast" or (is_before and not each.named):
            names.append("precontrast")
        else:
            names.append(None if is_repeat else each.named)
    return names


def _times_s(study: Sequence[TimedSeries]) -> list[float | None]:
    """From the first series."""
    starts = [each.timing.started_s for each in study]
    shared = Counter(starts)
    times_s = []
    for each, start_s in zip(study, starts, strict=True):
        time_s = _since(start_s, starts[0])
        if time_s is not None and shared[start_s] > 1:
            triggers = {other.timing.trigger_s for other in study if other.timing.started_s == start_s}
            is_told_apart = len(triggers - {None}) == shared[start_s]
            time_s = time_s + (each.timing.trigger_s or 0) if is_told_apart else None
        times_s.append(time_s)
    return times_s


def _since(time_s: float | None, start_s: float | None) -> float | None:
    """Across midnight too."""
    return None if time_s is None or start_s is None else math.remainder(time_s - start_s, _DAY_S)


def _usual_injection_s(
    study: Sequence[TimedSeries], names: Sequence[PhaseName | None], times_s: Sequence[float | None]
) -> float | None:
    """When the injection began, if the first phase that can be recognised came at its usual time."""
    for name, time_s in zip(names, times_s, strict=True):
        if name in _USUAL_S and time_s is not None:
            return time_s - _USUAL_S[name]
    first_s, second_s, *_ = [*times_s[names.count("precontrast") :], None, None]
    if "precontrast" in names and first_s is not None and second_s is not None:
        is_arterial = not names[names.count("precontrast")] and second_s - first_s <= _NEXT_PHASE_WITHIN_S
        return first_s - _USUAL_S["arterial"] if is_arterial else None
    return None


def _by_time(delay_s: float, agent: str) -> PhaseName:
    if any(delay_s >= from_s and mentions(agent, words) for words, from_s in _HEPATOBILIARY_FROM_S.items()):
        return "hepatobiliary"
    return [name for name, begins_s in _BEGINS_S.items() if delay_s >= begins_s][-1]
