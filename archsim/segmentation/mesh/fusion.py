"""One model for a mosaic, from a model of each of its textures. All of this is offline set-up."""

from collections.abc import Sequence

import numpy as np

from archsim.counting import Array, directly
from archsim.errors import InputError
from archsim.segmentation.mesh.labelling import segment
from archsim.segmentation.mesh.model import MAX_STATES, Method, Model
from archsim.segmentation.mesh.pixels import quantise

TRAINING = Method(iterations=10)


def train(patch: Array, states: int = 2, method: Method = TRAINING) -> Model:
    """Return the model of a texture, from a patch of it on the scale 0-255."""
    method.check_size(np.size(patch), states)
    return directly(segment, quantise(patch), method, states).model


def fuse(textures: Sequence[Model], stay: float = 0.9) -> Model:
    """Return a model whose label k is the texture of `textures[k]`.

    Each neighbour votes `stay` for its own texture and shares the rest among the others, and a
    pixel's texture is drawn from the mean of the votes. Its state is drawn from that texture's own
    table, with any neighbour of another texture averaged out under the prior.
    """
    sizes = [texture.states for texture in textures]
    if len(textures) < 2:
        raise ValueError(f"fusion needs two or more textures, not {len(textures)}")
    if any(texture.fused for texture in textures):
        raise ValueError("a fused model cannot be fused again: give its textures one by one")
    if sum(sizes) > MAX_STATES:
        raise ValueError(f"these textures have {sum(sizes)} states, and {MAX_STATES} is the most")
    if not 0 < stay < 1:
        raise InputError(
            f"the chance of staying in a texture is between 0 and 1, not {stay}", "stay"
        )

    owner = np.repeat(range(len(textures)), sizes)  # the texture of each fused state
    priors, across, down, transitions = [], [], [], []
    for k, texture in enumerate(textures):
        vote = np.where(owner == k, stay, (1 - stay) / (len(textures) - 1))
        seen_as = np.tile(texture.prior[:, None], len(owner))  # [own state, fused state]
        seen_as[:, owner == k] = np.eye(texture.states)
        within = np.einsum(
            "qabc,ar,bs,ct->qrst", texture.transition, seen_as, seen_as, seen_as, optimize=True
        )
        transitions.append(within * (vote[:, None, None] + vote[:, None] + vote) / 3)
        across.append(texture.across @ seen_as * vote)
        down.append(texture.down @ seen_as * vote)
        priors.append(texture.prior / len(textures))
    return Model(
        emission=np.hstack([texture.emission for texture in textures]),
        prior=np.concatenate(priors),
        across=np.concatenate(across),
        down=np.concatenate(down),
        transition=np.ascontiguousarray(np.concatenate(transitions)),
        bounds=np.cumsum([0, *sizes], dtype=np.uint8),
    )


def without_context(model: Model) -> Model:
    """Return the model with P(q) for every transition, so that only the histograms decide."""
    pairs = np.multiply.outer(model.prior, np.ones(model.states))
    transition = np.multiply.outer(model.prior, np.ones((model.states,) * 3))
    return model._replace(across=pairs, down=pairs, transition=transition)
