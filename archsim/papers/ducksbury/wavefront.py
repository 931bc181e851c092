"""Pipeline blocks across the nodes, which gives the sequential answer bit for bit.

The image is cut into bands of rows, which are dealt to the nodes in turn. A node labels a band
block by block from the left, and sends each block's lower edge to the owner of the next band.
"""

from itertools import pairwise

import numpy as np

from archsim.counting import Array
from archsim.engine import Actor, System
from archsim.papers.ducksbury.block_planning import Band
from archsim.papers.ducksbury.subimages import Subimages
from archsim.segmentation import mesh


class Wavefront(Subimages):
    def __init__(
        self, system: System, bands: list[Band], columns: list[slice], method: mesh.Method
    ) -> None:
        owners, self.columns = [band.node for band in bands], columns
        super().__init__(owners, [band.rows for band in bands], [slice(None)], method)
        # A band's edges can all wait, since the next owner may still be busy with an earlier band.
        steps, room = list(pairwise(owners)), len(columns)
        channels = {step: system.channel(*step, capacity=room) for step in dict.fromkeys(steps)}
        self.seams = [None, *(channels[step] for step in steps), None]

    async def label(
        self, node: Actor, parts: list[Array], model: mesh.Model, counts: mesh.Counts | None
    ) -> list[Array]:
        bands = zip(self.pieces_of[node.index], parts, strict=True)
        with node.phase("edges"):
            return [await self._sweep(node, *band, model, counts) for band in bands]

    async def _sweep(
        self, node: Actor, band: int, levels: Array, model: mesh.Model, counts: mesh.Counts | None
    ) -> Array:
        above, below = self.seams[band : band + 2]
        left, labels = None, []
        for columns in self.columns:
            found, lower, left = await mesh.label_block(
                node,
                levels[:, columns],
                self.method,
                model,
                counts,
                above=await above.receive() if above else None,
                left=left,
                last_row=not below,
                last_column=columns is self.columns[-1],
            )
            if below:
                await below.send(lower)
            labels.append(found)
        return np.hstack(labels)
