"""Results made without a method or checks."""

from dataclasses import replace

from liverflow.anatomy.structures import LIVER
from liverflow.measurements.figures import take_measurements
from liverflow.modelfile import Provenance
from liverflow.pipeline import Options, folders
from liverflow.pipeline.public import Result
from liverflow.segmentation.regions import LabelMap, Origin, Region
from liverflow.writers.formats import DEFAULT_FORMATS

MODEL = Provenance("network", "0123abcd", "test data", "test licence")


def result_of(scan, mask, status="ok", *, findings=(), model=MODEL, **fields):
    found = status != "no_liver"
    measurements = take_measurements(scan, mask, whole=status == "ok") if found else None
    liver = Region(
        LIVER,
        LabelMap(mask & found, scan.affine),
        status,
        Origin("model", model) if model else Origin("supplied"),
        findings=findings,
        measurements=fields.pop("measurements", measurements),
    )
    return Result(scan, {"liver": liver}, **fields)


def supplied(result, path):
    return result.with_regions(replace(result.liver, origin=Origin("supplied", path=path)))


def save(result, directory, **options):
    return result.save(directory, **options)


def check_writable(scan, directory, *, formats=DEFAULT_FORMATS, supplied=None):
    folders.check_writable(scan, directory, Options(formats=formats), supplied)
