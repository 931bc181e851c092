"""Ducksbury's (1992) hidden Markov mesh: labelling, learning and the fusion of textures."""

from archsim.segmentation.mesh.fusion import TRAINING, fuse, train, without_context
from archsim.segmentation.mesh.initial import start
from archsim.segmentation.mesh.labelling import (
    Block,
    Edge,
    Segmentation,
    label_block,
    label_image,
    refine,
    segment,
)
from archsim.segmentation.mesh.learning import add_counts, learn
from archsim.segmentation.mesh.model import (
    DEFAULT_STATES,
    Counts,
    Form,
    Method,
    Model,
    check_states,
)
from archsim.segmentation.mesh.pixels import equalise, quantise, to_levels
from archsim.segmentation.mesh.storage import load_model, model_json, save_model

__all__ = [
    "DEFAULT_STATES",
    "TRAINING",
    "Block",
    "Counts",
    "Edge",
    "Form",
    "Method",
    "Model",
    "Segmentation",
    "add_counts",
    "check_states",
    "equalise",
    "fuse",
    "label_block",
    "label_image",
    "learn",
    "load_model",
    "model_json",
    "quantise",
    "refine",
    "save_model",
    "segment",
    "start",
    "to_levels",
    "train",
    "without_context",
]
