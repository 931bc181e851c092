"""Cohen and Cooper's models: Gaussian fields for textures, and auto-models for regions."""

from archsim.segmentation.fields.adaptation import refit, refit_varying
from archsim.segmentation.fields.bands import ALONE, Band, Peers
from archsim.segmentation.fields.checks import as_image, as_labels, as_pixels
from archsim.segmentation.fields.conditionals import data_terms, residuals
from archsim.segmentation.fields.estimation import fit_binary, fit_likelihood, fit_pseudo_likelihood
from archsim.segmentation.fields.gaussian import (
    Field,
    VaryingField,
    local_field,
    log_determinant,
    synthesise,
)
from archsim.segmentation.fields.missing import fill_in
from archsim.segmentation.fields.neighbourhoods import offsets, reach
from archsim.segmentation.fields.regions import Prior, generate_regions

__all__ = [
    "ALONE",
    "Band",
    "Field",
    "Peers",
    "Prior",
    "VaryingField",
    "as_image",
    "as_labels",
    "as_pixels",
    "data_terms",
    "fill_in",
    "fit_binary",
    "fit_likelihood",
    "fit_pseudo_likelihood",
    "generate_regions",
    "local_field",
    "log_determinant",
    "offsets",
    "reach",
    "refit",
    "refit_varying",
    "residuals",
    "synthesise",
]
