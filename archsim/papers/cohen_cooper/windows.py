"""An image's windows as jobs, for any workload that runs the hierarchy."""

from collections.abc import Sequence

from archsim.counting import Array, Runner
from archsim.papers.cohen_cooper.stages import StageLabels
from archsim.segmentation import hierarchy
from archsim.segmentation.hierarchy import Options, Ring, Texture


class WindowJobs:
    """The models of each window are placed on the nodes beforehand. Its pixels are not."""

    def __init__(
        self,
        shape: tuple[int, ...],
        classes: Sequence[Texture],
        options: Options,
        stage_labels: StageLabels,
    ) -> None:
        self.shape = shape
        self.options = options
        self.stage_labels = stage_labels
        self.windows = hierarchy.windows(shape, classes, options)

    async def segment(
        self,
        node: Runner,
        index: int,
        pixels: Array,
        ring: Ring = hierarchy.ring_terms,
        record_stages: bool = True,
    ) -> Array:
        """Return the labels of the window with this index."""
        area, models = self.windows[index]
        if not (record_stages and self.stage_labels.wanted):
            return await hierarchy.segment_window(node, pixels, models, self.options, ring)
        history: list[Array] = []
        labels = await hierarchy.segment_window(node, pixels, models, self.options, ring, history)
        for side, found in zip(self.options.stages, history, strict=True):
            stage = f"{side}x{side} blocks" if side > 1 else "pixels"
            self.stage_labels.record(f"hierarchy, {stage}", area, found)
        return labels
