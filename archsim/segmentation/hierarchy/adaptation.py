"""Refit a window's models between stages, from its own labels alone (section 5)."""

import math

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.fields import Field, refit
from archsim.segmentation.fields.textures import pack
from archsim.segmentation.hierarchy.groups import pieces
from archsim.segmentation.hierarchy.models import Models, fold
from archsim.segmentation.hierarchy.options import Options


async def adapted(
    runner: Runner, pixels: Array, labels: Array, models: Models, options: Options
) -> Models:
    """Return refitted models. Under L and LW, a class whose fit is invalid takes only its mean."""
    old = [models.textures.field(0, 0, k) for k in range(len(models.scales))]
    fields = await refit(runner, pixels, labels, old)
    rectangles = pieces(options.stages, models.shape).rectangles
    determinants = np.zeros((len(fields), len(rectangles)))
    if options.functional in ("L", "LW"):
        for k, new in enumerate(fields):
            torus = new.offsets, rectangles, determinants[k]
            if not await runner.run(log_determinants, new.beta, *torus):
                fields[k] = Field(new.mean, old[k].variance, old[k].beta, new.trend)
                await runner.run(log_determinants, old[k].beta, *torus)
    if options.functional == "LW":
        determinants[:] = 0
    return await fold(runner, pack(fields, models.shape), determinants, models.shape, options)


@kernel
def log_determinants(beta: Array, offsets: Array, rectangles: Array, determinants: Array) -> bool:
    """Evaluate eq. 8a on the machine, for each rectangle. Say whether every factor is positive."""
    for r in range(len(rectangles)):
        rows, columns = rectangles[r, 0], rectangles[r, 1]
        down, across, total = 2 * math.pi / rows, 2 * math.pi / columns, 0.0
        for i in range(rows):
            for j in range(columns):
                ripple = 0.0
                for d in range(len(beta)):
                    angle = down * (i * offsets[d, 0]) + across * (j * offsets[d, 1])
                    ripple += beta[d] * math.cos(angle)
                if ripple >= 0.5:
                    return False
                total += math.log(1 - 2 * ripple)
        determinants[r] = total
    return True
