"""How far two scans of one unchanged liver differ in volume."""

# They differ by less than this share of their mean, 19 times in 20.
# See `benchmarks.measurements.repeatability`.
LIVER_REPEATABILITY_PERCENT = 20.6


def differ_beyond_repeatability(first_ml: float, second_ml: float) -> bool:
    return 200 * abs(first_ml - second_ml) > LIVER_REPEATABILITY_PERCENT * (first_ml + second_ml)
