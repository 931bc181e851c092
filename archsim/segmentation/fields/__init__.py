"""Cohen and Cooper's models: Gaussian fields for textures, and auto-models for regions."""

from archsim.segmentation.fields.adaptation import refit, refit_varying
from archsim.segmentation.fields.checks import as_image, as_labels
from archsim.segmentation.fields.estimation import fit_likelihood, fit_pseudo_likelihood
from archsim.segmentation.fields.gaussian import Field, VaryingField, log_determinant, synthesise
from archsim.segmentation.fields.neighbourhoods import offsets, reach

__all__ = [
    "Field",
    "VaryingField",
    "as_image",
    "as_labels",
    "fit_likelihood",
    "fit_pseudo_likelihood",
    "log_determinant",
    "offsets",
    "reach",
    "refit",
    "refit_varying",
    "synthesise",
]
