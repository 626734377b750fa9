"""One page of HTML that shows what a run changed."""

import base64
import html
import io

import numpy as np
from PIL import Image

from ..arrays import Bools
from .adaptation import Outcome
from .examples import Example

PICTURES = 6
FOUND, LABELLED = (255, 210, 0), (0, 200, 255)
STYLE = (
    "body{font:16px sans-serif;margin:2em}table{width:100%;table-layout:fixed}img{width:100%}caption{text-align:left}"
)


def report(title: str, summary: str, outcome: Outcome) -> str:
    """The held-back places where the answers differ most."""
    places = [
        (example, before > 0.5, after > 0.5)
        for example, (before, after) in zip(outcome.held, outcome.answers, strict=True)
    ]
    places.sort(key=lambda place: -int((place[1] ^ place[2]).sum()))
    rows = "".join(
        f"<tr><td colspan=3>{html.escape(example.name)}"
        f"<tr>{_cell(example, example.road, LABELLED)}{_cell(example, before, FOUND)}{_cell(example, after, FOUND)}"
        for example, before, after in places[:PICTURES]
    )
    return (
        f"<!doctype html><html lang=en><meta charset=utf-8><title>{html.escape(title)}</title><style>{STYLE}</style>"
        f"<h1>{html.escape(title)}</h1><p>{html.escape(summary)}</p>"
        f"<table><caption>Ground that was held back, where the answers differ most</caption>"
        f"<tr><th>Imagery and any labels<th>Before<th>After{rows}</table></html>"
    )


def _cell(example: Example, marked: Bools, colour: tuple[int, int, int]) -> str:
    pixels, file = example.rgb.transpose(1, 2, 0).copy(), io.BytesIO()
    pixels[marked] = 0.35 * pixels[marked] + 0.65 * np.array(colour)
    Image.fromarray(pixels).save(file, "JPEG", quality=80)
    return f'<td><img alt="" src="data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}">'
