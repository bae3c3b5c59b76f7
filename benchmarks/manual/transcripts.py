"""Put today's figures into the output that the manual shows: `python -m benchmarks.manual.transcripts DATA`.

In a `console` block, a line that starts with `$` is run on the real scans. The lines below it are what it
prints, and `...` stands for any lines that are left out.
"""

import io
import re
import shlex
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

from liverflow.cli.program import main as run_liverflow
from testbed.scripts import data_parser

ROOT = Path(__file__).parents[2]
SCANS = {"study": "dicom/siemens-vibe", "exam": "dicom/philips-dual-echo"}
NUMBER = re.compile(r"\d+(?:\.\d+)?")
_BLOCK = re.compile(r"^```console\n(.*?)^```", re.DOTALL | re.MULTILINE)
_COMMAND = re.compile(r"^\$ liverflow (.*)\n((?:[^$].*\n)*)", re.MULTILINE)


def transcripts(page):
    """Each command's words, and the lines that the page shows below it."""
    return [
        (shlex.split(command), shown.splitlines())
        for block in _BLOCK.findall(page.read_text("utf-8"))
        for command, shown in _COMMAND.findall(block)
    ]


def printed_by(words, data, folder):
    for name, scan in SCANS.items():
        if not (folder / name).exists():
            (folder / name).symlink_to(data.resolve() / scan)
    with chdir(folder), redirect_stdout(io.StringIO()) as output:
        run_liverflow(words)
    return output.getvalue().splitlines()


def paired(shown, printed):
    """Each shown line with the printed one that it stands for. They may differ only in their numbers."""
    pattern = ""
    for line in shown:
        words = NUMBER.pattern.join(map(re.escape, NUMBER.split(line)))
        pattern += r"(?:.*\n)*?" if line == "..." else f"({words})\n"
    text = "\n".join(printed) + "\n"
    match = re.fullmatch(pattern, text)
    if not match:
        raise ValueError(f"the manual shows {shown}, but the command prints:\n{text}")
    return list(zip([line for line in shown if line != "..."], match.groups(), strict=True))


def main():
    data = data_parser(__doc__).parse_args().data
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        for words, shown in transcripts(page):
            with tempfile.TemporaryDirectory() as folder:
                printed = printed_by(words, data, Path(folder))
            for old, new in paired(shown, printed):
                if old != new:
                    page.write_text(page.read_text("utf-8").replace(f"\n{old}\n", f"\n{new}\n"), "utf-8")
                    print(f"{page.name}: {new}")


if __name__ == "__main__":
    main()
