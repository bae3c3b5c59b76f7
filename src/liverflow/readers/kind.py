"""What kind of picture a stack is."""

from typing import Literal, NamedTuple

from liverflow.imaging.volume import Derivation, DixonType, Quantity

Component = Literal["magnitude", "phase", "real", "imaginary"]


class ImageKind(NamedTuple):
    component: Component = "magnitude"
    dixon_type: DixonType | None = None
    derivation: Derivation | None = None
    surely_derived: bool = False  # by Image Type, and not by a word in the description alone
    quantity: Quantity | None = None
    is_localiser: bool = False
    tiled_by: str | None = None  # the maker, where one image holds many slices side by side
    uncorrected: bool = False  # for the distortion of the gradients
    is_secondary: bool = False  # made afterwards from other images, as a reformat is
    is_stated: bool = False  # False where the header says none of this

    @property
    def is_anatomy(self) -> bool:
        return self.component == "magnitude" and not self.derivation and not self.is_localiser
