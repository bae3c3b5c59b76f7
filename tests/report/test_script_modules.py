from pathlib import Path

import liverflow
from liverflow.writers.report.script_modules import import_map

PACKAGE = Path(liverflow.__file__).parent
FIRST_MODULES = ("writers/report/scripts/report", "writers/report/scripts/index", "review/scripts/main")


def test_each_module_reaches_a_page_and_a_report_holds_only_its_own():
    report, index, review, app = (
        set(import_map(f"liverflow/{name}.js")["imports"]) for name in (*FIRST_MODULES, "app/scripts/main")
    )
    on_disk = {path.relative_to(PACKAGE.parent).as_posix() for path in PACKAGE.rglob("*.js")}
    assert report | index | review | app == on_disk
    assert all(name.startswith("liverflow/writers/") for name in report | index)
