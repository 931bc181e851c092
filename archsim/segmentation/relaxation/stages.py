"""A whole relaxation: blocks of falling size, then pixels, then perturbations."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from archsim.counting import Array, Runner
from archsim.segmentation.fields import ALONE, Band, Field, Peers, VaryingField, as_image, as_labels
from archsim.segmentation.fields.checks import check_classes
from archsim.segmentation.fields.neighbourhoods import order_of
from archsim.segmentation.fields.textures import pack
from archsim.segmentation.relaxation.lattice import Lattice
from archsim.segmentation.relaxation.options import RelaxationOptions
from archsim.segmentation.relaxation.scores import Evidence, TextureEvidence
from archsim.segmentation.relaxation.sweeps import Shake

DEFAULTS = RelaxationOptions()
PATIENCE = 3  # perturbation ends once this many cycles running have changed little
LITTLE = 0.1  # of the log pseudo-likelihood


class Stage(NamedTuple):
    """The labels at one point of a relaxation, and how they were reached."""

    name: str
    labels: Array
    passes: int = 0
    converged: bool = True
    pseudo_likelihood: float | None = None  # its logarithm, when there are perturbations


async def relax(
    runner: Runner,
    image: ArrayLike,
    fields: Sequence[Field | VaryingField],
    options: RelaxationOptions = DEFAULTS,
    start: ArrayLike | None = None,
    *,
    band: Band | None = None,
    peers: Peers = ALONE,
    history: list[Stage] | None = None,
) -> Array:
    """Return a label for each pixel, as a byte: label k is the class of `fields[k]`.

    Given a `start`, it refines those labels, and skips the blocks. Each stage is appended to
    `history`. As one of several `peers`, pass the rows `band.held` of the image and the start,
    and get back the band's own rows.
    """
    image = as_image(image)
    band = band or Band.whole(len(image))
    textures = pack(fields, (band.height, image.shape[1]), options.tile)
    _check_band(band, len(image), order_of(len(textures.offsets)), options, start is None)
    evidence = TextureEvidence(runner, image, textures, options, band, peers)
    await evidence.prepare()
    return await _relax(evidence, options, start, history)


async def relax_scores(
    runner: Runner,
    scores: ArrayLike,
    options: RelaxationOptions = DEFAULTS,
    start: ArrayLike | None = None,
    *,
    history: list[Stage] | None = None,
) -> Array:
    """Relax on data terms of your own: log likelihoods, by class, row and column."""
    scores = np.array(scores, np.float64, order="C")
    if scores.ndim != 3 or not scores.size or not (scores < math.inf).all():
        raise ValueError("scores are by class, row and column, and none is NaN or +infinity")
    check_classes(len(scores))
    if options.refits or options.degrees or options.data_term != "all-neighbours":
        raise ValueError("refits, degrees and data_term need the image and its fields: use relax")
    evidence = Evidence(runner, scores, Band.whole(scores.shape[1]), ALONE)
    return await _relax(evidence, options, start, history)


async def _relax(
    evidence: Evidence,
    options: RelaxationOptions,
    start: ArrayLike | None,
    history: list[Stage] | None,
) -> Array:
    def record(name: str, passes: int = 0, done: bool = True, merit: float | None = None) -> None:
        if history is not None:
            history.append(Stage(name, lattice.pixels()[evidence.band.own], passes, done, merit))

    with evidence.runner.phase("relax"):
        lattice = await _begin(evidence, options, start)
        record("start")
        while lattice.side > 1:
            record(f"{lattice.side}x{lattice.side} blocks", *await lattice.settle())
            coarse, lattice = lattice, Lattice(evidence, options, lattice.side // 2)
            await lattice.start_from(coarse)
        outcome = await lattice.settle()
    if not options.perturbations:
        record("pixels", *outcome)
        return lattice.labels[lattice.band.own]

    with evidence.runner.phase("perturb"):
        best, merits = lattice.labels.copy(), [await lattice.pseudo_likelihood()]
        record("pixels", *outcome, merits[-1])
        for cycle in range(options.perturbations):
            epsilon = float(options.epsilon * options.shrink**cycle)
            shake = Shake(epsilon, float(options.flip_probability), options.seed, cycle)
            if not await lattice.perturb(shake):
                break
            outcome = await lattice.settle()
            merits.append(await lattice.pseudo_likelihood())
            record(f"perturbation {cycle + 1}", *outcome, merits[-1])
            if merits[-1] > max(merits[:-1]):
                best = lattice.labels.copy()
            recent = merits[-PATIENCE - 1 :]
            if len(recent) > PATIENCE and max(recent) - min(recent) < LITTLE:
                break
    return best[lattice.band.own]


async def _begin(
    evidence: Evidence, options: RelaxationOptions, start: ArrayLike | None
) -> Lattice:
    if start is None:
        if options.seam:
            raise ValueError("seaming needs a start: the labels that the windows found")
        lattice = Lattice(evidence, options, options.block)
        await lattice.start_from_data()
    else:
        lattice = Lattice(evidence, options, 1)
        lattice.labels = as_labels(start, lattice.labels.shape, len(evidence.scores))
        if options.seam:
            await evidence.seam(lattice.labels, options.seam)
        if options.refits:  # a first pass under the wrong parameters could spoil a good start
            await lattice.refit()
    return lattice


def _check_band(
    band: Band, depth: int, order: int, options: RelaxationOptions, blocks: bool
) -> None:
    if depth != band.depth:
        raise ValueError(f"the band holds {band.depth} rows, but the image given has {depth}")
    if band.is_whole:
        return
    if options.schedule != "coded":
        raise ValueError("a sequential scan cannot be divided among processors: use codes")
    if band.halo < options.halo(order):
        raise ValueError(f"a band needs a halo of {options.halo(order)} rows, not {band.halo}")
    if blocks and any(edge % options.block for edge in {band.start, band.stop} - {band.height}):
        raise ValueError(f"a band must hold whole blocks of {options.block} rows")
