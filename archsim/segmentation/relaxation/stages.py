"""A whole relaxation: blocks of falling size, then pixels, then perturbations."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from archsim.counting import Array, Runner, directly
from archsim.segmentation.fields import (
    ALONE,
    Band,
    Field,
    Peers,
    VaryingField,
    as_labels,
    as_pixels,
)
from archsim.segmentation.fields.checks import check_classes
from archsim.segmentation.fields.neighbourhoods import order_of
from archsim.segmentation.fields.textures import pack
from archsim.segmentation.relaxation.data_terms import DataTerms, TextureDataTerms
from archsim.segmentation.relaxation.lattice import Lattice, Outcome
from archsim.segmentation.relaxation.options import RelaxationOptions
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
    """Segment an image by relaxation (section 4). Label k is the class of `fields[k]`.

    Return a byte for each pixel. Given a `start` of the image's shape, it refines those labels, and
    skips the blocks. Each `Stage` is appended to `history`. As one of several `peers`, pass the
    rows `band.held` of the image and the start, and get back the band's own rows.
    """
    image = as_pixels(image)
    band = band or Band.whole(len(image))
    textures = pack(fields, (band.height, image.shape[1]), options.tile)
    order = order_of(len(textures.offsets))
    _check_band(band, len(image), order, options, has_blocks=start is None)
    data = TextureDataTerms(runner, image, textures, options, band, peers)
    if start is not None and textures.are_plain and _reads_only_boundary(options):
        data.score_on_demand()
    else:
        await data.score()
    return await _relax(data, options, start, history)


def _reads_only_boundary(options: RelaxationOptions) -> bool:
    """Say whether a start is refined from nothing but Gaussian terms of eq. 18 on its boundary."""
    reads_every_pixel = options.perturbations or options.refits or options.seam
    is_plain = options.data_term == "all-neighbours" and options.degrees is None
    return options.pixels == "boundary" and is_plain and not reads_every_pixel


async def relax_scores(
    runner: Runner,
    scores: ArrayLike,
    options: RelaxationOptions = DEFAULTS,
    start: ArrayLike | None = None,
    *,
    history: list[Stage] | None = None,
) -> Array:
    """As `relax`, on data terms of your own: log likelihoods, as [class, row, column]."""
    scores = np.array(scores, np.float64, order="C")
    if scores.ndim != 3 or not scores.size or not (scores < math.inf).all():
        raise ValueError("scores are by class, row and column, and none is NaN or +infinity")
    check_classes(len(scores))
    if options.refits or options.degrees or options.data_term != "all-neighbours":
        raise ValueError("refits, degrees and data_term need the image and its fields: use relax")
    data = DataTerms(runner, scores, Band.whole(scores.shape[1]), ALONE)
    return await _relax(data, options, start, history)


async def _relax(
    data: DataTerms,
    options: RelaxationOptions,
    start: ArrayLike | None,
    history: list[Stage] | None,
) -> Array:
    with data.runner.phase("relax"):
        lattice = await _begin(data, options, start)
        _record(history, "start", lattice, Outcome(passes=0, converged=True))
        while lattice.side > 1:
            outcome = await lattice.settle()
            _record(history, f"{lattice.side}x{lattice.side} blocks", lattice, outcome)
            finer = Lattice(data, options, lattice.side // 2)
            await finer.start_from(lattice)
            lattice = finer
        outcome = await lattice.settle()
    if not options.perturbations:
        _record(history, "pixels", lattice, outcome)
        return lattice.labels[lattice.band.own].astype(np.uint8)
    with data.runner.phase("perturb"):
        likelihood = await lattice.pseudo_likelihood()
        _record(history, "pixels", lattice, outcome, likelihood)
        best = await _perturb(lattice, likelihood, history)
    return best[lattice.band.own].astype(np.uint8)


async def _perturb(lattice: Lattice, likelihood: float, history: list[Stage] | None) -> Array:
    """Perturb and settle in turn (section 4.4). Return the labels of best pseudo-likelihood."""
    options = lattice.options
    best = lattice.labels
    likelihoods = [likelihood]
    for cycle in range(options.perturbations):
        epsilon = float(options.epsilon * options.shrink**cycle)
        shake = Shake(epsilon, float(options.flip_probability), options.seed, cycle)
        flips = await lattice.perturb(shake)
        if not flips:
            break
        outcome = await lattice.settle()
        likelihood = await lattice.pseudo_likelihood()
        _record(history, f"perturbation {cycle + 1}", lattice, outcome, likelihood)
        if likelihood > max(likelihoods):
            best = lattice.labels
        likelihoods.append(likelihood)
        recent = likelihoods[-PATIENCE - 1 :]
        if len(recent) > PATIENCE and max(recent) - min(recent) < LITTLE:
            break
    return best


def _record(
    history: list[Stage] | None,
    name: str,
    lattice: Lattice,
    outcome: Outcome,
    pseudo_likelihood: float | None = None,
) -> None:
    if history is not None:
        labels = directly(lattice.pixels)[lattice.data.band.own]  # for people, so not timed
        history.append(Stage(name, labels, outcome.passes, outcome.converged, pseudo_likelihood))


async def _begin(data: DataTerms, options: RelaxationOptions, start: ArrayLike | None) -> Lattice:
    """Return the first lattice: of blocks labelled from the data, or of the start's pixels."""
    if start is None:
        if options.seam:
            raise ValueError("seaming needs a start: the labels that the windows found")
        lattice = Lattice(data, options, options.block)
        await lattice.start_from_data()
    else:
        lattice = Lattice(data, options, 1)
        lattice.labels[:] = as_labels(start, lattice.shape, len(data.scores))
        if options.seam:
            await data.seam(lattice.labels, options.seam)
        if options.refits:  # a first pass under the wrong parameters could spoil a good start
            await lattice.refit()
    return lattice


def _check_band(
    band: Band, depth: int, order: int, options: RelaxationOptions, has_blocks: bool
) -> None:
    if depth != band.depth:
        raise ValueError(f"the band holds {band.depth} rows, but the image given has {depth}")
    if band.is_whole:
        return
    if options.schedule != "coded":
        raise ValueError("a sequential scan cannot be divided among processors: use codes")
    if band.halo < options.halo(order):
        raise ValueError(f"a band needs a halo of {options.halo(order)} rows, not {band.halo}")
    inner_edges = {band.start, band.stop} - {band.height}
    if has_blocks and any(edge % options.block for edge in inner_edges):
        raise ValueError(f"a band must hold whole blocks of {options.block} rows")
