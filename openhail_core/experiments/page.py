"""The parts of a report: one HTML page that holds its own pictures. All text is escaped."""

import base64
import io
from collections.abc import Iterable
from html import escape

from matplotlib.figure import Figure

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
img { max-width: 100% }
.table { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #ddd; text-align: left }
.figures td + td { white-space: nowrap }
.figures :is(td, th):nth-child(n + 3) { text-align: right }
"""


def page(title: str, parts: Iterable[str]) -> str:
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style>"
    )
    return "\n".join([head, f"<h1>{escape(title)}</h1>", *parts, "</html>"])


def paragraphs(*texts: str) -> list[str]:
    return [f"<p>{escape(text)}</p>" for text in texts if text]


def table(rows: list[list[str]], kind: str) -> str:
    def line(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    lines = "\n".join([line(rows[0], "th"), *(line(row, "td") for row in rows[1:])])
    return f'<div class="table"><table class="{kind}">{lines}</table></div>'


def png(figure: Figure) -> bytes:
    figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
    return picture.getvalue()


def image(picture: bytes, description: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
    return f'<img alt="{escape(description)}" src="{source}">'
