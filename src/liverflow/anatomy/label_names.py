"""What a label of a mask stands for, by its coded type and then by its name."""

import re
from dataclasses import dataclass, replace
from typing import Literal
from unicodedata import normalize

from liverflow.anatomy.operations import NUMERALS
from liverflow.anatomy.structures import LESION, LIVER, STRUCTURES, Code, Structure

# `unnamed` is a name that a program gave, such as "Segment_1". A `part` is a user's own piece of the liver.
Sense = Literal["known", "unnamed", "part", "vessel", "other_organ", "unknown"]


@dataclass(frozen=True)
class Meaning:
    sense: Sense
    structure: Structure | None = None  # if it is known
    number: int | None = None  # of a lesion; or of the segment that "Segment 3" may be
    is_contradicted: bool = False  # its code says liver, and its name something else

    @property
    def is_lesion(self) -> bool:
        return self.structure is not None and self.structure.role == "lesion"

    @property
    def is_segment(self) -> bool:
        return self.structure is not None and self.structure.role == "segment"


_BY_CODE = {row.code[0]: row for row in STRUCTURES.values()} | {
    "T-62000": LIVER,
    "T-C3000": STRUCTURES["spleen"],
}
# The lesions of PS3.16 CID 7159, by their SNOMED CT codes: mass, neoplasms, nodule, cyst, abscess, necrosis.
_BY_CODE |= dict.fromkeys(
    ("4147007", "108369006", "372087000", "14799000", "27925004", "367643001", "44132006", "6574001"), LESION
)
_GENERAL_TYPES = r"tissue|organ|normal|anatomic(al)? structure|region( of interest)?|segment(ation)?|unknown|"
_STANDARD_SCHEMES = ("SCT", "SRT", "SNM3", "FMA", "UBERON", "NCIT", "DCM", "RADLEX", "UMLS")
STAMPED_CODE = "M-03000"  # "Mass", which MITK and many scripts give every label that has no type

_LIVER_WORDS = r"livers?|hepar|leber|foie|higado|fegato|figado|lever"
_LESION_WORDS = (
    r"(liver)?(lesions?|lesione?s|la(e)?sion(en)?|tumou?r(s|en|e|i)?|tumeurs?|metasta[sz]\w*|mets?)|mts|hcc|cca"
    r"|icc|crlm|cysts?|zysten?|mass(es)?|nodules?|neoplas\w+|\w*carcinoma|cancer|ha?emangiomas?|adenomas?"
    r"|fnh|abscess|necrosis|[i]?gtv[pm]?"
)
# With one of these, a name is of something around the liver or the lesion that it speaks of.
_AROUND = r"margins?|bed|rim|peri|thromb\w+|zone|ablat\w+|ring|expan\w+|[cip]tv|prv"
_NEGATIONS = r"free|non(?! target)|no|not"
_VESSEL_WORDS = r"\w*(veins?|vessels?)|arter(y|ies)|ducts?|biliary|bile|vasculature|[lmr]hv|m?pv"
_ORGAN_WORDS = (
    r"kidneys?|renal|gall|gallbladder|stomach|pancrea\w+|aorta|cava|ivc|lungs?|heart|bowel|colon|duodenum"
    r"|o?esophagus|adrenal|bladder|prostate|bones?|ribs?|vertebrae?|spine|spinal|cord|muscles?|skin|body"
    r"|external|lymph|nodes?|ascites|couch|support"
)
_DEFAULT_NAME = r"((new )?(segment|segmentation|seg|label|labelmap|roi|voi|mask|region|class|tissue) ?)*"
_QUALIFIERS = r"\b(with|without|w o|minus|plus|and|incl\w*|excl\w*)\b.*"
_FILLERS = r"\b(liver|hepatic|of|the|couinaud|label|mask|roi)\b"
_SEGMENT = r"(?P<word>segment|seg|sg|s)? ?((?P<roman>iv|v?i{1,3}|v)|0?(?P<digit>[1-8])) ?(?P<half>[ab])?"
_SYNONYMS = {
    "segment_1": r"caudate( lobe)?",
    "right_lobe": r"(right|rt|r) ?(lobe|hemi ?liver)|lobe (right|r)|right",
    "left_lobe": r"(left|lt|l) ?(lobe|hemi ?liver)|lobe (left|l)|left",
    "right_anterior": r"right anterior( sect(ion|or))?",
    "right_posterior": r"right posterior( sect(ion|or))?",
    "left_medial": r"left medial( section| segment)?",
    "left_lateral": r"left lateral( section| segment)?",
    "remnant": r"(future )?(remnant|residual)|flr|rlv",
    "graft": r"resect(ed|ion)( part)?",
    "spleen": r"milz",
}


def meaning_of(name: str | None, code: Code | None = None) -> Meaning:
    """A name can only say which piece of the liver a label is whose type is the liver."""
    named, coded = _by_name(name or ""), _by_code(code) if code else None
    if coded is None or (code and code[0] == STAMPED_CODE and named.sense == "known"):
        return named
    if coded.structure is LIVER:
        if named.sense == "unnamed" or (named.structure and named.structure.is_inside_liver):
            return named if named.structure or named.number else coded
        return replace(coded, is_contradicted=named.structure is not LIVER and named.sense != "unknown")
    if coded.structure is LESION:
        return named if named.sense == "other_organ" else replace(coded, number=_lesion_number(name or ""))
    return coded


def _by_code(code: Code) -> Meaning | None:
    """None for a type that says nothing, such as the Tissue that Slicer gives every new segment."""
    value, scheme, text = code
    if (value, scheme) == ("part", "99LIVERFLOW"):
        return Meaning("part")
    if value in _BY_CODE:
        return Meaning("known", _BY_CODE[value])
    if re.fullmatch(_GENERAL_TYPES, _words(text)):
        return None
    worded = _by_name(text)
    if worded.sense == "unnamed" or (worded.sense == "unknown" and scheme.upper() not in _STANDARD_SCHEMES):
        return None
    return worded


def _by_name(name: str) -> Meaning:
    words = _words(re.sub(r"\(.*\)", "", name)) or _words(name)
    if not words and name.strip(" _-"):  # in another script
        return Meaning("unknown")
    is_of_liver = _has(words, _LIVER_WORDS)
    # "Liver without tumour" is liver, as is "Liver-GTV" in radiotherapy.
    head = re.sub(_QUALIFIERS, "", words).strip()
    if re.search(r"(?i)liver\s*-\s*[gcp]tv|non.?tumou?r\w*.liver|tumou?r.?free.liver", name):
        return Meaning("known", LIVER)
    if _has(head, _ORGAN_WORDS) or (_has(head, "spleen|splenic") and _has(head, _LESION_WORDS)):
        return Meaning("other_organ")
    if _has(head, _AROUND) or re.search(r"(?i)\+ ?[\d.]+ ?[cm]m", name):
        return Meaning("unknown")
    if _has(head, _LESION_WORDS):
        if _has(words, _NEGATIONS):
            return Meaning("unknown")
        return Meaning("known", LESION, _lesion_number(name))
    if _has(head, _VESSEL_WORDS) or head == "portal":
        return Meaning("vessel")
    core = " ".join(re.sub(_FILLERS, "", words).split())
    if segment := re.fullmatch(_SEGMENT, core):
        return _segment(segment, is_of_liver=is_of_liver, is_couinauds="couinaud" in words)
    if structure := _structure_called(core, is_of_liver):
        return Meaning("known", structure)
    if _has(head, "spleen"):
        return Meaning("other_organ") if is_of_liver else Meaning("known", STRUCTURES["spleen"])
    if is_of_liver or head == "parenchyma":
        return Meaning("other_organ") if _has(words, "spleen") else Meaning("known", LIVER)
    return Meaning("unnamed" if re.fullmatch(_DEFAULT_NAME + r"[\d ]*", words) else "unknown")


def _segment(match: re.Match[str], *, is_of_liver: bool, is_couinauds: bool) -> Meaning:
    """Slicer calls any new segment "Segment_1", so a digit needs more beside it."""
    number = int(match["digit"]) if match["digit"] else NUMERALS.index(match["roman"].upper()) + 1
    if match["roman"] or match["half"] or match["word"] in ("s", "sg") or is_couinauds:
        return Meaning("known", STRUCTURES[f"segment_{number}"])
    if is_of_liver:
        return Meaning("known", STRUCTURES[f"segment_{number}"] if match["word"] else LIVER)
    return Meaning("unnamed", number=number)


def _structure_called(core: str, is_of_liver: bool) -> Structure | None:
    if core in ("right", "left") and not is_of_liver:  # it may be a kidney
        return None
    plain = re.sub(r" \d+$", "", core)
    for row in STRUCTURES.values():
        if plain == row.title.lower() or re.fullmatch(_SYNONYMS.get(row.name, row.name), plain):
            return row
    return None


def _lesion_number(name: str) -> int | None:
    """The 2 of "met 2", but not the 7 of "Tumor_S7" nor the 12 of "HCC 12 mm"."""
    found = re.search(rf"\b(?:{_LESION_WORDS}) (?P<number>\d{{1,4}})\b(?! [cm][ml]\b)", _words(name))
    return (int(found["number"]) or None) if found else None


def _has(words: str, pattern: str) -> bool:
    return bool(re.search(rf"\b({pattern})\b", words))


def _words(text: str) -> str:
    """In small letters without accents, cut at signs, digits and capitals: "LiverTumor_2" has three."""
    plain = normalize("NFKD", text).encode("ascii", "ignore").decode()
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower()
    return " ".join(re.findall(r"[a-z]+|\d+", spaced.replace("lebersegment", "liver segment")))
