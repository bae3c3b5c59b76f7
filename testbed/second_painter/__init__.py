"""Paints disease, treatment and artefacts into abdominal MRI, and gives the liver's true mask.

Each kind is called as `kind(patient, random)` and returns a new float32 image and a boolean mask on the
patient's grid. The liver holds its tumours, cysts, vessels and ducts, and masses that bulge out of it. It
leaves out resection cavities, collections outside the parenchyma and whatever presses on it.
"""

from . import artefacts, diffuse, focal, neighbours, surgery
from .patient import Patient

__all__ = ["KINDS", "RESECTIONS", "Patient"]

_SURGERY = (
    surgery.right_hepatectomy,
    surgery.left_hepatectomy,
    surgery.left_lateral_sectionectomy,
    surgery.wedge_resections,
    surgery.recurrence_after_sectionectomy,
)
_OTHERS = (
    focal.metastases,
    focal.large_carcinoma,
    focal.exophytic_tumour,
    focal.giant_haemangioma,
    focal.polycystic_liver,
    focal.abscess,
    focal.obstructed_ducts,
    focal.ablation_zones,
    diffuse.geographic_fat,
    diffuse.iron_overload,
    diffuse.cirrhosis,
    neighbours.peritoneal_spread,
    neighbours.subcapsular_collection,
    neighbours.pleural_effusion,
    neighbours.adrenal_mass,
    neighbours.interposed_colon,
    artefacts.breathing,
    artefacts.shading_and_noise,
    artefacts.metal,
)

KINDS = {function.__name__: function for function in _OTHERS + _SURGERY}
RESECTIONS = {function.__name__ for function in _SURGERY}
