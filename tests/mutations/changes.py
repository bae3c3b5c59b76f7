"""Ways to damage a file. Each takes its path and a seeded `Random`."""

import json
import re
import warnings

import pydicom

TEXT_HEADERS = (".nrrd", ".nhdr", ".mha", ".mhd", ".csv")
HEADER_BYTES = {".nii": 348, ".nrrd": 400, ".mha": 400, ".dcm": 1400}
EXTREMES = [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\xc0\x7f", b"\xff\x7f", b"\0\x80"]
NUMBERS = ["0", "-1", "nan", "inf", "1e308", "1e-308", "99999999999", "", "x"]
CELLS = [
    '"',
    "\0",
    "a=",
    "=",
    "~nobody",
    "~",
    "..",
    ".",
    "9" * 5000,
    "a" * 200_000,
    "\N{SUPERSCRIPT TWO}",
    "a\nb",
]
VALUES = [None, True, 0, -1, 7, 1e308, 10**30, float("nan"), "", "x", "..", "\0", "\ud800", "x" * 300]
VALUES += [[], [None], ["x"], [[]], {}, {"x": None}, {"x": {}}]


def cut_short(path, chance):
    content = path.read_bytes()
    path.write_bytes(content[: _offset(path, content, chance)])


def change_bytes(path, chance):
    content = bytearray(path.read_bytes())
    for _ in range(chance.choice([1, 2, 8])):
        offset, new = (
            _offset(path, content, chance),
            chance.choice([chance.randbytes(1), chance.choice(EXTREMES)]),
        )
        content[offset : offset + len(new)] = new
    path.write_bytes(content)


def remove_tags(path, chance):
    if path.suffix == ".dcm":
        _edit_elements(path, chance, lambda dataset, element: dataset.pop(element.tag, None))
    elif path.suffix == ".json":
        _edit_json(path, chance, lambda holder, key: holder.pop(key))
    elif path.suffix in TEXT_HEADERS:
        lines = path.read_bytes().split(b"\n")
        del lines[chance.randrange(min(len(lines), 13))]
        path.write_bytes(b"\n".join(lines))
    else:
        content = bytearray(path.read_bytes())
        offset = _offset(path, content, chance)
        content[offset : offset + 16] = bytes(16)
        path.write_bytes(content)


def change_values(path, chance):
    def change(dataset, element):
        number = chance.choice(NUMBERS)
        if element.VR == "US":
            element.value = chance.choice([0, 1, 7, 32, 65535])
        else:
            text = "\\".join([number] * max(element.VM, 1)).encode()
            text += b" " * (len(text) % 2)
            dataset[element.tag] = pydicom.dataelem.RawDataElement(
                element.tag, element.VR, len(text), text, 0, 0, 1
            )

    if path.suffix == ".dcm":
        _edit_elements(path, chance, change, ("US", "DS", "IS"))
    elif path.suffix == ".json":
        _edit_json(path, chance, lambda holder, key: holder.__setitem__(key, chance.choice(VALUES)))
    elif path.suffix in TEXT_HEADERS:
        content = path.read_bytes()
        words = rb"[^,\r\n]+" if path.suffix == ".csv" else rb"-?[0-9.]*[0-9]"
        start, end = chance.choice(list(re.finditer(words, content[:1200]))).span()
        new = chance.choice(NUMBERS + CELLS * (path.suffix == ".csv"))
        path.write_bytes(content[:start] + new.encode() + content[end:])
    else:
        change_bytes(path, chance)


def _edit_elements(path, chance, edit, kinds=None):
    dataset, found = pydicom.dcmread(path), []
    dataset.walk(lambda holder, element: found.append((holder, element)))
    found = [(holder, element) for holder, element in found if not kinds or element.VR in kinds]
    with warnings.catch_warnings(action="ignore"):
        for holder, element in chance.sample(found, min(len(found), chance.choice([1, 2, 5]))):
            edit(holder, element)
        dataset.save_as(path)


def _edit_json(path, chance, edit):
    def places(holder):
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            yield holder, key
            if isinstance(holder[key], dict | list):
                yield from places(holder[key])

    content = json.loads(path.read_bytes())
    edit(*chance.choice(list(places(content))))
    path.write_text(json.dumps(content))


def _offset(path, content, chance):
    """Half of the time in the header, where a byte matters most."""
    return chance.randrange(
        min(len(content), chance.choice([HEADER_BYTES.get(path.suffix, 200), len(content)]))
    )


CHANGES = [cut_short, change_bytes, change_bytes, remove_tags, change_values, change_values]
