"""A checksum inside each output, which shows that liverflow wrote it and that nobody has changed it.

`result.json` normally tells this. The seal tells it where a killed run left files without one.
Each format keeps it in a field that readers ignore.
"""

import hashlib
import re

_PREFIX = b"liverflow:"
_DIGITS = 24
BLANK_SEAL = _PREFIX + b"0" * _DIGITS


def seal(content: bytes) -> bytes:
    """Fill in the blank seal with the checksum of the content as it stands."""
    return content.replace(BLANK_SEAL, _PREFIX + hashlib.sha256(content).hexdigest()[:_DIGITS].encode())


def is_sealed(content: bytes) -> bool:
    found = re.search(b"%s[0-9a-f]{%d}" % (_PREFIX, _DIGITS), content)
    return found is not None and seal(content.replace(found[0], BLANK_SEAL)) == content
