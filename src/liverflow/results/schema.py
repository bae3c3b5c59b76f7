"""The JSON Schema of `result.json`. `python -m liverflow.results.schema` writes it anew."""

import json
from pathlib import Path
from typing import Any

import msgspec

from liverflow.results.record import SliceRecord

SCHEMA_PATH = Path(__file__).parents[1] / "result.schema.json"
_NULL = {"type": "null"}
# What types cannot say.
_ONLY_OK_HAS_A_VOLUME = {
    "if": {"properties": {"status": {"const": "ok"}}},
    "then": {
        "if": {"required": ["area_pixels"]},
        "then": {"properties": {"volume_ml": _NULL}},
        "else": {"properties": {"volume_ml": {"type": "number"}}},
    },
    "else": {"properties": {"volume_ml": _NULL, "volume_interval_ml": _NULL, "share_percent": _NULL}},
}


def schema() -> dict[str, Any]:
    definitions = msgspec.json.schema(SliceRecord)["$defs"]
    definitions["StructureRecord"] |= _ONLY_OK_HAS_A_VOLUME
    record = definitions.pop("SliceRecord")
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **record,
        "title": "liverflow result.json",
        **_ONLY_OK_HAS_A_VOLUME,
        "$defs": definitions,
    }


if __name__ == "__main__":
    SCHEMA_PATH.write_text(json.dumps(schema(), indent=1) + "\n")
