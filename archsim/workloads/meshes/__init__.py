"""The Markov mesh laid out on a machine, for the three workloads that use it."""

from archsim.workloads.meshes.mappings import Division, Mapping, Problem, at_hand, mapped
from archsim.workloads.meshes.models import model_arrays, models_in

__all__ = ["Division", "Mapping", "Problem", "at_hand", "mapped", "model_arrays", "models_in"]
