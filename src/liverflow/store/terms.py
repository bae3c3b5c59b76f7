"""The options that shape a result's figures, as terms that can be compared."""

from collections.abc import Iterable
from typing import Protocol


class _Options(Protocol):
    """A run's options, or those that a history has stored."""

    @property
    def structures(self) -> tuple[str, ...]: ...
    @property
    def maps(self) -> Iterable[str]: ...


_WITH_A_VALUE = ("resect", "recipient_weight_kg", "height_cm", "weight_kg", "pixel_mm")


def terms_of(options: _Options) -> list[str]:
    values = {name: getattr(options, name) for name in _WITH_A_VALUE}
    return [
        *(
            f"{name}={value if isinstance(value, tuple) else float(value)}"
            for name, value in values.items()
            if value
        ),
        *(f"structure={group}" for group in options.structures),
        *(f"map={name}" for name in options.maps),
        *(["fat_fraction"] if getattr(options, "fat_fraction", False) else []),
    ]
