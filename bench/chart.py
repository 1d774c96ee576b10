"""Timings as a plain SVG: a group of bars for each query, on a logarithmic scale."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape

from bench.measure import Timing

WIDTH, HEIGHT = 900, 380
LEFT, RIGHT, TOP, BOTTOM = 64, WIDTH - 12, 76, HEIGHT - 32

# The background is left to the page. These stand out on white and on black, also for the
# colour-blind.
INK = "#777f88"
COLOURS = ("#2f81f7", "#d9730d", "#8c959f")


@dataclass(frozen=True)
class _Scale:
    """From one power of ten of milliseconds to another."""

    lowest: int
    highest: int

    def y(self, milliseconds: float) -> float:
        share = (math.log10(milliseconds) - self.lowest) / (self.highest - self.lowest)
        return BOTTOM - share * (BOTTOM - TOP)


def _milliseconds(timing: Timing) -> float | None:
    if timing.error:
        return None
    return timing.timed_out_after * 1000 if timing.timed_out_after else timing.median


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(text)}</text>'


def _bar(x: float, y: float, width: float, height: float, colour: str, is_hollow: bool) -> str:
    box = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect {box} fill="{"none" if is_hollow else colour}" stroke="{colour}"/>'


def _grid(scale: _Scale) -> Iterator[str]:
    for power in range(scale.lowest, scale.highest + 1):
        milliseconds = 10.0**power
        y = scale.y(milliseconds)
        label = f"{milliseconds:g} ms" if power < 3 else f"{milliseconds / 1000:g} s"
        yield f'<path d="M{LEFT} {y:.1f}H{RIGHT}" stroke="{INK}" stroke-opacity="0.35"/>'
        yield _text(LEFT - 8, y + 4, label, 'text-anchor="end"')


def _legend(colours: Mapping[str, str], has_time_out: bool) -> Iterator[str]:
    entries = [(name, colour, False) for name, colour in colours.items()]
    if has_time_out:
        entries.append(("Stopped at the time limit", INK, True))
    for place, (name, colour, is_hollow) in enumerate(entries):
        x = LEFT + place * 130
        yield _bar(x, 42, 12, 12, colour, is_hollow)
        yield _text(x + 18, 53, name)


def _bars(
    results: Mapping[str, Mapping[str, Timing]], colours: Mapping[str, str], scale: _Scale
) -> Iterator[str]:
    group = (RIGHT - LEFT) / len(results)
    step = group / (len(colours) + 1)
    for place, (query, timings) in enumerate(results.items()):
        left = LEFT + place * group
        yield _text(left + group / 2, BOTTOM + 20, query, 'text-anchor="middle"')
        for slot, (name, colour) in enumerate(colours.items()):
            x = left + (slot + 0.5) * step
            if milliseconds := _milliseconds(timings[name]):
                y = scale.y(milliseconds)
                yield _bar(x + 1, y, step - 2, BOTTOM - y, colour, not timings[name].has_time)
            else:
                upright = f'fill="{colour}" transform="rotate(-90 {x + step:.1f} {BOTTOM - 4})"'
                yield _text(x + step, BOTTOM - 4, "failed", upright)


def draw(title: str, results: Mapping[str, Mapping[str, Timing]]) -> str:
    """The results are by query and then by engine, with the same three engines for each query."""
    colours = dict(zip(next(iter(results.values())), COLOURS, strict=True))
    timings = [timing for by_engine in results.values() for timing in by_engine.values()]
    powers = [math.log10(time) for time in map(_milliseconds, timings) if time] or [0]
    scale = _Scale(math.floor(min(powers) - 0.1), math.ceil(max(powers)))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}"'
        f' viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13" fill="{INK}">',
        f"<title>{escape(title)}</title>",
        _text(LEFT, 24, f"{title}. Lower is faster; the scale is logarithmic.", 'font-size="16"'),
        *_legend(colours, any(timing.timed_out_after for timing in timings)),
        *_grid(scale),
        *_bars(results, colours, scale),
        "</svg>\n",
    ]
    return "\n".join(parts)
