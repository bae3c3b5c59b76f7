"""The maps that liverflow knows: each one's unit in every output, and the way there from other units."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from unicodedata import normalize


class KnownMap(NamedTuple):
    spellings: str  # of its name, as a regular expression
    unit: str
    factors: Mapping[str, float]  # from other units, as `_plain` spells them
    possible: tuple[float, float]  # the medians that a liver can have
    usual_factors: tuple[float, ...]  # from the other units in which programs store it without a word
    bids_unit: str | None = None  # which the standard gives its suffix


_TIMES = {"ms": 1, "s": 1e3, "us": 1e-3}
_RATES = {"hz": 1, "/s": 1, "khz": 1e3, "/ms": 1e3}
_SHARES = {"%": 1, "percent": 1, "pct": 1, "[ppth]": 0.1, "permille": 0.1, "fraction": 100, "ratio": 100}
_DIFFUSIVITIES = {"mm2/s": 1, "um2/s": 1e-6, "um2/ms": 1e-3, "mm2/ms": 1e3, "cm2/s": 100, "m2/s": 1e6}
KNOWN_MAPS = {
    "pdff": KnownMap(r"(pd)?ff|fatfrac(tion)?", "%", _SHARES, (-5, 70), (100, 0.1, 0.01)),
    "r2star": KnownMap(r"r2(\*|s|star)", "1/s", _RATES, (10, 3000), (1e3,), "1/s"),
    "t2star": KnownMap(r"t2(\*|s|star)", "ms", _TIMES, (0.3, 100), (1e3,), "s"),
    "t1": KnownMap("t1", "ms", _TIMES, (50, 4000), (1e3,), "s"),
    "t2": KnownMap("t2", "ms", _TIMES, (2, 300), (1e3,), "s"),
    "r1": KnownMap("r1", "1/s", _RATES, (0.25, 20), (1e3,), "1/s"),
    "r2": KnownMap("r2", "1/s", _RATES, (3, 500), (1e3,), "1/s"),
    "adc": KnownMap("adc", "mm2/s", _DIFFUSIVITIES, (2e-4, 4e-3), (1e-3, 1e-6)),
    "stiffness": KnownMap("stiffness|elastogram", "kPa", {"kpa": 1, "pa": 1e-3}, (0.5, 30), (1e-3,)),
}
# US is DICOM's "unspecified"; microseconds are in small letters.
_NO_UNIT = r"|1|US|(?i:normalized|no ?units?|none|n/?a|a\.? ?u\.?|arbitrary( units?)?|unitless|\{.*\})"


def known_map(name: str) -> str | None:
    """The key in `KNOWN_MAPS` of a name as users write it, such as "R2*" or "T1_map"."""
    plain = re.sub(r"[ _-]|map$", "", name.lower())
    return next((key for key, known in KNOWN_MAPS.items() if re.fullmatch(known.spellings, plain)), None)


def is_unit(text: str) -> bool:
    return not re.fullmatch(_NO_UNIT, text.strip())


def factor_from(unit: str, key: str) -> float | None:
    """What turns values in this unit, such as "10^-6 mm2/s", into the map's own. None if it is unknown."""
    scaled = re.fullmatch(r"x?(?:(?:10\*?|1e)(-\d\d?)|(0\.0*1))?[x*.]?(.+)", _plain(unit))
    if not scaled or (factor := KNOWN_MAPS[key].factors.get(scaled[3])) is None:
        return None
    return factor * 10.0 ** int(scaled[1] or 0) * float(scaled[2] or 1)


def customary_factor(key: str, vendor: str, *, as_stored: bool) -> float:
    """For a scanner's map that names no unit. No document states this, so each such map is checked."""
    return 0.1 if key == "pdff" and vendor.upper().startswith("SIEMENS") and as_stored else 1.0


def _plain(unit: str) -> str:
    text = normalize("NFKC", unit).lower().translate({0x3BC: "u", 0x2212: "-", 0xD7: "x"})
    text = re.sub(r"[\s^()]", "", text).replace("milli", "m").replace("micro", "u")
    text = re.sub(r"sec(ond)?s?", "s", text).replace("hertz", "hz")
    return re.sub(r"[.*]?(m?s)-1$", r"/\1", text).removeprefix("1" if text.startswith("1/") else "")
