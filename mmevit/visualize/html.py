"""The pieces of a self-contained page. Whatever is not `Html` is escaped on its way in."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator
from PIL import Image

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
h2 { border-bottom: 1px solid #ccc; margin-top: 1.8em }
table { border-collapse: collapse; margin: 1em 0; display: block; overflow-x: auto }
th, td { padding: .25em .8em; text-align: right; border-bottom: 1px solid #eee }
th:first-child, td:first-child { text-align: left }
figure { display: inline-block; vertical-align: top; margin: .5em 1em .5em 0; width: 29em }
figure, img, svg { max-width: 100% }
figcaption { overflow-wrap: anywhere; font-size: 90% }
svg text { font-size: 12px }
"""
Curve = Sequence[tuple[float, float]]
WIDTH, HEIGHT, MARGIN = 380, 220, 40  # of a chart's axes


class Html(str):
    """Markup that is safe as it stands."""


def tag(name: str, *children: object, **attributes: object) -> Html:
    settings = ''.join(f' {k.replace("_", "-")}="{escape(str(v))}"' for k, v in attributes.items())
    inner = ''.join(child if isinstance(child, Html) else escape(str(child)) for child in children)
    is_void = name in ('img', 'meta')
    return Html(f'<{name}{settings}>' + ('' if is_void else f'{inner}</{name}>'))


def page(title: str, *body: Html) -> str:
    head = tag('head', tag('meta', charset='utf-8'), tag('title', title), tag('style', Html(STYLE)))
    return '<!DOCTYPE html>' + tag('html', head, tag('body', tag('h1', title), *body), lang='en')


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Html:
    lines = [tag('tr', *(tag('td', cell) for cell in row)) for row in rows]
    return tag('table', tag('tr', *(tag('th', cell) for cell in header)), *lines)


def picture(image: Image.Image, caption: str) -> Html:
    file = io.BytesIO()
    image.save(file, 'JPEG', quality=80)
    source = 'data:image/jpeg;base64,' + base64.b64encode(file.getvalue()).decode()
    return tag('figure', tag('img', src=source, alt=caption), tag('figcaption', caption))


def chart(title: str, curves: Mapping[str, Curve]) -> Html:
    """Lines on axes that start from 0, as SVG so that the browser's fonts draw the names."""
    points = [point for curve in curves.values() for point in curve]
    xs, ys = (
        MaxNLocator(5).tick_values(0, max([point[axis] for point in points], default=0) or 1)
        for axis in (0, 1)
    )

    def place(x: float, y: float) -> tuple[float, float]:
        return round(MARGIN + x / xs[-1] * WIDTH, 1), round(10 + (1 - y / ys[-1]) * HEIGHT, 1)

    def line(curve: Curve, **style: object) -> Html:
        corners = ' '.join('{},{}'.format(*place(*point)) for point in curve)
        return tag('polyline', points=corners, fill='none', **style)

    parts, legend = [], []
    for y in ys:
        parts.append(line([(0, y), (xs[-1], y)], stroke='#ddd'))
        parts.append(tag('text', f'{y:g}', x=MARGIN - 6, y=place(0, y)[1] + 4, text_anchor='end'))
    for x in xs:
        parts.append(tag('text', f'{x:g}', x=place(x, 0)[0], y=HEIGHT + 28, text_anchor='middle'))
    for index, (name, curve) in enumerate(curves.items()):
        colour = to_hex(colormaps['tab10'](index % 10))
        # The repeated point shows a curve of one as a dot.
        parts.append(
            line([*curve, *curve[-1:]], stroke=colour, stroke_width=2, stroke_linecap='round')
        )
        legend.append(
            tag('span', f' \N{BLACK SQUARE}\N{NO-BREAK SPACE}{name}', style=f'color:{colour}')
        )
    drawing = tag('svg', *parts, viewBox=f'0 0 {WIDTH + 2 * MARGIN} {HEIGHT + MARGIN}')
    return tag('figure', drawing, tag('figcaption', title, *legend))
