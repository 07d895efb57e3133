"""A height map before spike removal, with a ring around each defect."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from surfgrade.analysis.report.colours import COLOURS
from surfgrade.analysis.report.picture import Picture, jpeg_url
from surfgrade.analysis.surfaces import Floats, HeightMap
from surfgrade.analysis.texture.defects import Defects

NUMBERED_DEFECTS = 20
_SIDE_PX = 640
_RING_MARGIN_PX = 7
_RING_COLOURS = {"pit": "#ff3b3b", "bump": "#ffffff"}


def defect_picture(surface: HeightMap, heights: Floats, defects: Defects) -> Picture:
    """Draw the map with its defects ringed. The first of them are numbered, in their order.

    `heights` are every few points of the levelled map.
    """
    size_um = np.multiply(surface.heights_um.shape, surface.known_pitch_um())
    px_per_um = _SIDE_PX / size_um.max()
    low, high = np.nanpercentile(heights, [1, 99]).tolist()
    colours = COLOURS((heights - low) / (high - low or 1), bytes=True)
    rows, columns = np.ceil(size_um * px_per_um).astype(int).tolist()
    image = Image.fromarray(colours).convert("RGB").resize((columns, rows))
    canvas = ImageDraw.Draw(image)
    font = ImageFont.load_default(20)
    for number, defect in enumerate(defects.largest, start=1):
        x = defect.x_um * px_per_um
        y = defect.y_um * px_per_um
        radius = defect.diameter_um / 2 * px_per_um + _RING_MARGIN_PX
        canvas.circle((x, y), radius, outline=_RING_COLOURS[defect.kind], width=3)
        if number <= NUMBERED_DEFECTS:
            side = 1 if x < columns / 2 else -1
            place = (x + side * (radius + 14), min(max(y, 12), rows - 12))
            canvas.text(
                place, str(number), "white", font, "mm", stroke_width=2, stroke_fill="black"
            )
    return Picture(
        name="Defects",
        caption="red rings mark pits, and white rings mark bumps",
        url=jpeg_url(image),
        size_mm=(float(size_um[0]) / 1e3, float(size_um[1]) / 1e3),
        range_um=(low, high),
    )
