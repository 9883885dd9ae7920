"""The baseline for drawing: diagrams drawn by the method of the CS50-style course scripts.

Each head starts from a blank RGBA image with 40 px cells. Each column label is drawn on a transparent
layer as large as the image, which is then rotated and pasted. Each cell is one rectangle.
"""

import io
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from harness import measure_seconds

CELL_PIXELS, LABEL_PIXELS = 40, 200
HEAD_COUNT, TIMED_HEAD_COUNT = 144, 6


def _draw_diagram(weights, font):
    """Draw one head's `weights` [query][key], and encode the image as a PNG in memory."""
    size = LABEL_PIXELS + CELL_PIXELS * len(weights)
    canvas = Image.new("RGBA", (size, size), (0, 0, 0, 255))
    draw = ImageDraw.Draw(canvas)
    for row, row_weights in enumerate(weights):
        y = LABEL_PIXELS + CELL_PIXELS * row
        layer = Image.new("RGBA", canvas.size, (0, 0, 0, 0))
        ImageDraw.Draw(layer).text((size - LABEL_PIXELS, y), "token", font=font)
        layer = layer.rotate(90)
        canvas.paste(layer, (0, 0), layer)
        draw.text((LABEL_PIXELS, y), "token", font=font, anchor="ra")
        for column, weight in enumerate(row_weights):
            x, gray = LABEL_PIXELS + CELL_PIXELS * column, round(255 * weight)
            draw.rectangle([x, y, x + CELL_PIXELS, y + CELL_PIXELS], fill=(gray, gray, gray))
    canvas.save(io.BytesIO(), format="png")


@cache
def estimate_drawing_seconds(token_count):
    """Return the time to draw all 144 heads, extrapolated from a few because every head costs the same."""
    font = ImageFont.load_default(size=28)
    weights = (
        np.random.default_rng(token_count).dirichlet(np.full(token_count, 0.3), size=token_count).tolist()
    )
    return HEAD_COUNT * measure_seconds(lambda: _draw_diagram(weights, font), TIMED_HEAD_COUNT)
