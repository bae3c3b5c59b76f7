"""The script that `decoding` runs: compressed frames come in on stdin, and .npy records leave on stdout."""

import os
import pickle
import sys
from io import BytesIO

_MAX_MEMORY_BYTES = 2 * 1024**3


def main() -> None:
    # Whatever a decoder prints must stay out of the records.
    records = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    jobs = pickle.load(sys.stdin.buffer)  # written by the parent process, not taken from a file
    if sys.platform == "linux":
        import resource

        # A code stream states its own size, which decoders allocate unchecked.
        limit = resource.getrlimit(resource.RLIMIT_DATA)[0]
        if not 0 <= limit <= _MAX_MEMORY_BYTES:
            resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold patient images

    import numpy as np
    from pydicom.encaps import encapsulate
    from pydicom.pixels.decoders.base import get_decoder

    for syntax, options, stream in jobs:
        plane, _ = get_decoder(syntax).as_array(encapsulate([stream]), index=0, raw=True, **options)
        record = BytesIO()
        np.save(record, plane.reshape(options["rows"], options["columns"]))
        records.write(record.getbuffer())
        records.flush()


if __name__ == "__main__":
    main()
