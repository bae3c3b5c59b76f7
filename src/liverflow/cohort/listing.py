"""The scans in a user's list: a CSV file with a row for each subject and visit."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

from liverflow.cohort.inputs import Input, stamp_of
from liverflow.errors import InputError
from liverflow.measurements.standard import check_body_size
from liverflow.readers import is_image_file
from liverflow.readers.maps import names_a_stack
from liverflow.readers.refusals import printable, refusing
from liverflow.readers.sorting import named_map
from liverflow.system.paths import long_path

_REQUIRED = ("subject", "visit", "scan")
_KNOWN = re.compile(r"subject|visit|scan|mask|series|height(?=( cm)?$)|weight(?=( kg)?$)")
_MAP_HEADING = re.compile(r"map[ _:.-]+([\w*]+)|([\w*]+?)[ _-]map")
_NOTHING = ("", "-", "na", "n/a", "#n/a", "nan", "none", "null")
_Line = tuple[int, list[str]]  # its number, and its cells


def read_list(path: Path) -> list[Input]:
    """A bad row is an input with a fault."""
    headings, lines = _table(path)
    roles = [
        _role(heading, [cells[n] for _, cells in lines if n < len(cells)])
        for n, heading in enumerate(headings)
    ]
    named = [role or heading for role, heading in zip(roles, headings, strict=True) if heading]
    if twice := [name for name in named if named.count(name) > 1]:
        raise InputError(f"{path}: has two columns for {printable(twice[0])}")
    inputs = [_input(path.parent, headings, roles, line) for line in lines]
    alike = defaultdict(list)
    for (number, _), found in zip(lines, inputs, strict=True):
        alike[found.key].append(str(number))
    for place, found in enumerate(inputs):
        if found.subject and len(numbers := alike[found.key]) > 1:
            who = printable(f"subject {found.subject}, visit {found.visit}")
            inputs[place] = replace(found, fault=f"{who} is repeated, in lines {' and '.join(numbers[:9])}")
    return inputs


def _table(path: Path) -> tuple[list[str], list[_Line]]:
    """The headings and the lines below them. Titles above them and empty lines are passed over."""
    with refusing(path, "a list"):
        try:
            content = path.read_bytes()
            text = content.decode(json.detect_encoding(content))  # UTF-8 or UTF-16, by the byte order mark
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: not text in UTF-8 or UTF-16; save the list as 'CSV UTF-8'") from error
    missing = list(_REQUIRED)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        with refusing(path, "a CSV file"):
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        for place, (_, cells) in enumerate(lines[:20]):
            roles = [_role(cell, ()) for cell in cells]
            missing = min(missing, [name for name in _REQUIRED if name not in roles], key=len)
            if not missing:
                if text.count('"') % 2 and any(len(cell.splitlines()) > 1 for cell in lines[-1][1]):
                    raise InputError(f"{path}: a quotation mark is left open, after line {lines[-2][0]}")
                return cells, [line for line in lines[place + 1 :] if any(line[1]) and line[1] != cells]
    raise InputError(f"{path}: has no column {' or '.join(missing)}; a list needs subject, visit and scan")


def _role(heading: str, cells: Sequence[str]) -> str | None:
    """What a column is for: a known name, `maps`, or `map NAME`. None if it only passes through."""
    words = re.sub(r"[\W_]+", " ", heading).strip().lower()
    if (known := _KNOWN.match(words)) and words.removeprefix(known[0]) in ("", " id", " cm", " kg"):
        return None if words == "scan id" else known[0]
    given = [cell for cell in cells if cell.lower() not in _NOTHING]
    if words in ("map", "maps") and any("=" in cell for cell in given):
        return "maps"
    if named := _MAP_HEADING.fullmatch(heading.lower()):
        return f"map {named[1] or named[2]}"
    return (
        f"map {heading.lower()}"
        if given and all(map(is_image_file, given)) and _names_a_map(heading)
        else None
    )


def _names_a_map(heading: str) -> bool:
    return named_map(heading) is not None or heading.lower() in ("t2star", "t2*")


def _input(folder: Path, headings: Sequence[str], roles: Sequence[str | None], line: _Line) -> Input:
    number, cells = line
    columns = list(zip(headings, roles, [*cells, *[""] * len(headings)], strict=False))
    own = {role: cell for _, role, cell in columns if role}
    listed = {
        heading: cell for heading, role, cell in columns if heading and role in (None, "height", "weight")
    }
    found = Input(
        folder, own["scan"], subject=own["subject"], visit=own["visit"], listed=listed, from_list=True
    )
    given = {role: cell for role, cell in own.items() if cell.lower() not in _NOTHING}
    try:
        if any(cells[len(headings) :]):
            raise InputError(f"line {number} has more cells than there are columns")
        if not found.subject or "scan" not in given:
            raise InputError(f"line {number} names no {'scan' if found.subject else 'subject'}")
        return _completed(found, given)
    except InputError as error:
        typed = PureWindowsPath(found.name.strip("\"'"))  # which takes either kind of slash
        elsewhere = typed.anchor or ".." in typed.parts or str(typed).startswith("~")
        name = typed.name if elsewhere else typed.as_posix() * bool(typed.name)
        return replace(found, name=printable(name), fault=str(error))


def _completed(found: Input, given: Mapping[str, str]) -> Input:
    def path_of(what: str, text: str) -> Path:
        for spelling in (text, text.strip("\"'").replace("\\", "/")):
            with refusing(what, "a path"):
                if (path := long_path(found.root / Path(spelling).expanduser())).exists():
                    return path
        raise InputError(f"{what}: no such file or folder")  # its name may be the patient's

    named = {role.removeprefix("map "): cell for role, cell in given.items() if role.startswith("map ")}
    for pair in filter(None, re.split(r"\s*[;,|\s]\s*(?=[\w*]+\s*=)", given.get("maps", "").rstrip(";,"))):
        name, _, image = pair.partition("=")
        named[name.strip()] = image.strip()
    maps = {
        name: text if names_a_stack(text) else path_of(f"the map {name}", text)
        for name, text in named.items()
    }
    scan = path_of("the scan", given["scan"])
    mask = path_of("the mask", given["mask"]) if "mask" in given else None
    height_cm, weight_kg = (
        _number(given.get(name), name, unit) for name, unit in (("height", "cm"), ("weight", "kg"))
    )
    check_body_size(height_cm, weight_kg)
    series = re.sub(r"^(\d+)\.0$", r"\1", given.get("series", "").replace(",", "."))
    choices = {"series": series, "height_cm": height_cm, "weight_kg": weight_kg, "maps": maps}
    return replace(
        found,
        name=(scan.relative_to(found.root) if scan.is_relative_to(found.root) else scan).as_posix(),
        stamp=stamp_of(scan),
        mask=mask,
        choices={name: value for name, value in choices.items() if value},
    )


def _number(text: str | None, name: str, unit: str) -> float | None:
    if text is None:
        return None
    if not (
        number := re.fullmatch(rf"(\d+([.,]\d+)?(e\+?\d+)?)\s*({unit})?", normalize("NFKC", text).lower())
    ):
        raise InputError(f"the {name} {printable(text)!r} is not a number in {unit}")
    return float(number[1].replace(",", "."))
