"""A generated aerial photograph of a town among fields, at about two metres a pixel."""

from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from archsim.counting import Array

SIDE = 496
FINE = 2  # the land is drawn this much larger, and reduced
LAND = 720  # and this wide, so that it still covers the image once turned
BLOCK = 44, 32  # of houses, from street to street
SHADOW, TARMAC = 38, 150  # grey levels

Box = tuple[float, float, float, float]  # left, top, right, bottom


def town_and_fields(rng: np.random.Generator) -> tuple[Array, Array]:
    """Return a 496x496 image on the scale 0-255, and a mask that is 1 on built-up land."""
    land = _Land(rng)
    land.farm((0, 0, LAND, LAND))
    land.river()
    land.town(LAND / 2 + rng.uniform(-45, 45, 2))

    angle = rng.uniform(10, 35)
    margin = FINE * (LAND - SIDE) // 2
    view = (margin, margin, margin + FINE * SIDE, margin + FINE * SIDE)
    photograph = land.image.rotate(angle, Image.Resampling.BILINEAR).crop(view)
    photograph = photograph.filter(ImageFilter.GaussianBlur(0.8)).reduce(FINE)
    truth = np.asarray(land.built.rotate(angle).crop(view).reduce(FINE)) > 127
    soil = sum(depth * _clouds(rng, cells) for cells, depth in ((6, 5), (24, 3), (96, 2), (248, 2)))
    image = np.asarray(photograph) + soil + rng.normal(0, 1.5, truth.shape)
    return np.rint(image).clip(0, 255), truth.astype(np.uint8)


def _clouds(rng: np.random.Generator, cells: int) -> Array:
    """Return smooth noise over the image, with so many independent values a side."""
    noise = Image.fromarray(rng.standard_normal((cells, cells), np.float32))
    return np.asarray(noise.resize((SIDE, SIDE), Image.Resampling.BICUBIC))


class _Land:
    """Draws with the roads square to the axes, and the sun in the north-west."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.image = Image.new("L", (FINE * LAND, FINE * LAND))
        self.built = Image.new("L", self.image.size)  # the mask of built-up land
        self.pen = ImageDraw.Draw(self.image)

    def patch(self, box: Box, grey: float) -> None:
        self.pen.rectangle([FINE * edge for edge in box], round(grey))

    def line(self, points: Array, grey: int, width: float) -> None:
        # No rounded joints: they vary with the version of Pillow, and a seed must give one image.
        self.pen.line((FINE * points).ravel().tolist(), grey, round(FINE * width))

    def tree(self, x: float, y: float) -> None:
        radius = self.rng.uniform(1.5, 3)
        grey = self.rng.integers(62, 88)
        shadow, crown, highlight = (1, 1, SHADOW + 10), (0, 1, grey), (-0.6, 0.5, grey + 16)
        for shift, size, shade in shadow, crown, highlight:
            self.pen.circle(
                (FINE * (x + shift), FINE * (y + shift)), FINE * radius * size, int(shade)
            )

    def farm(self, box: Box) -> None:
        """Divide the land until each piece is the size of a field."""
        left, top, right, bottom = box
        width, height = right - left, bottom - top
        share = self.rng.uniform(0.35, 0.65)
        if max(width, height) < self.rng.uniform(70, 150):
            self.field(box)
        elif width > height:
            self.farm((left, top, left + share * width, bottom))
            self.farm((left + share * width, top, right, bottom))
        else:
            self.farm((left, top, right, top + share * height))
            self.farm((left, top + share * height, right, bottom))

    def field(self, box: Box) -> None:
        left, top, right, bottom = box
        use = self.rng.random()
        grey = self.rng.uniform(85, 165)
        is_wood = use < 0.08
        self.patch(box, 66 if is_wood else grey)
        if is_wood:
            trees = int((right - left) * (bottom - top) / 12)
            for x, y in self.rng.uniform((left, top), (right, bottom), (trees, 2)):
                self.tree(x, y)
        elif use < 0.35:  # ploughed one way or the other
            for x in np.arange(left + 2, right - 2, 4):
                self.patch((x, top + 2, x + 1, bottom - 2), grey - self.rng.uniform(4, 11))
        elif use < 0.6:
            for y in np.arange(top + 2, bottom - 2, 5):
                self.patch((left + 2, y, right - 2, y + 1), grey + self.rng.uniform(4, 11))
        hedge = np.array([(left, bottom), (left, top), (right, top)])
        self.line(hedge, 72, 1.5)
        for start, end in pairwise(hedge):
            for along in self.rng.random(self.rng.integers(7)):
                self.tree(*(start + along * (end - start)))

    def river(self) -> None:
        x = np.linspace(0, LAND, 180)
        phases = self.rng.uniform(0, 2 * np.pi, 2)
        y = 0.79 * LAND + 22 * np.sin(x / 60 + phases[0]) + 8 * np.sin(x / 19 + phases[1])
        self.line(np.column_stack((x, y)), 96, 12)
        self.line(np.column_stack((x, y)), 52, 6)

    def town(self, centre: Array) -> None:
        """Lay blocks out to a ragged distance from a crossroads."""
        for direction in (1, 0), (0, 1), (-1, 0), (0, -1):
            far = np.linspace(0, LAND, 60)[:, None]
            bend = self.rng.uniform(-1e-3, 1e-3) * np.maximum(far - 130, 0) ** 2
            self.line(centre + far * direction + bend * direction[::-1], TARMAC + 30, 3.5)
        for cell in np.ndindex(10, 12):
            offset = (np.array(cell) - (5, 6)) * BLOCK
            distance = np.hypot(*(offset + np.divide(BLOCK, 2)) * (1, 1.15))
            if distance < self.rng.uniform(125, 170):
                self.block(centre + offset, works=self.rng.random() < 0.12)

    def block(self, corner: Array, works: bool) -> None:
        (left, top), (right, bottom) = corner, corner + BLOCK
        ImageDraw.Draw(self.built).rectangle([FINE * x for x in (left, top, right, bottom)], 255)
        self.patch((left - 1.5, top - 1.5, right + 1.5, bottom + 1.5), TARMAC)
        self.patch((left + 2, top + 2, right - 2, bottom - 2), 135 if works else 100)
        if works:
            self.building(left + 4, top + 4, *self.rng.uniform((20, 11), (34, 16)))
            for x in left + 5 + 3 * self.rng.choice(11, 7, replace=False):  # parked lorries
                self.patch((x, bottom - 8, x + 1, bottom - 5), self.rng.uniform(30, 250))
            return
        for x, y in self.rng.uniform((left + 4, top + 13), (right - 4, bottom - 13), (5, 2)):
            self.tree(x, y)
        for y in top + 4, bottom - 11:
            x = left + 3
            while True:
                width = self.rng.uniform(4, 8)
                if x + width >= right - 3:
                    break
                self.building(x, y + self.rng.uniform(-1, 1), width, self.rng.uniform(4.5, 6.5))
                x += width + self.rng.uniform(2, 4)

    def building(self, x: float, y: float, width: float, depth: float) -> None:
        roof = self.rng.uniform(115, 235)
        self.patch((x + 1.2, y + 1.2, x + width + 1.2, y + depth + 1.2), SHADOW)
        self.patch((x, y, x + width, y + depth), roof)
        self.patch((x, y + depth / 2, x + width, y + depth), 0.78 * roof)
