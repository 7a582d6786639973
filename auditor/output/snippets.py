"""The user's own lines, with the cause marked under them."""

import unicodedata
from collections.abc import Sequence

import click

from auditor.output.escape import one_line
from auditor.output.layout import WIDTH, paragraph
from auditor.output.problems import position
from auditor.results.check import Place

_DEEPEST_INDENT = 12


def snippet(places: Sequence[Place], indent: str = "  ") -> list[str]:
    """Each place under the name of its file. The first is marked with carets, the others with dashes."""
    by_file: dict[str, dict[int, list[Place]]] = {}
    for place in dict.fromkeys(places):
        by_file.setdefault(place.file, {}).setdefault(place.line, []).append(place)
    gutter = max((len(str(place.line)) for place in places), default=0)
    lines = []
    for file, by_line in by_file.items():
        shown = {line: each for line, each in sorted(by_line.items()) if each[0].text}
        if shown:
            lines.append(f"{indent}{_faint(' ' * gutter + '-->')} {one_line(position(file, min(shown)))}")
        for line, each in shown.items():
            margin = len(each[0].text) - len(each[0].text.lstrip())
            text = _printable(each[0].text[margin:]).rstrip()
            lines.append(f"{indent}{_faint(f'{line:>{gutter}} |')} {text}")
            for place in each:
                lines += _marks(place, margin, f"{indent}{' ' * gutter} ", is_main=place == places[0])
        for place in (place for each in by_line.values() for place in each if not place.text):
            words = f"{position(file, place.line)}  {place.note}"
            lines.append(f"{indent}{_faint(' ' * gutter + '-->')} {one_line(words).rstrip()}")
    return lines


def _marks(place: Place, margin: int, indent: str, *, is_main: bool) -> list[str]:
    start = _cells(place.text[margin : place.column - 1])
    length = max(1, _cells(place.text[place.column - 1 : place.end_column - 1]))
    marks = click.style(("^" if is_main else "-") * length, fg="red" if is_main else "blue", bold=True)
    bar, note = f"{indent}{_faint('|')} ", one_line(place.note)
    if len(indent) + start + length + len(note) + 3 <= WIDTH:
        return [f"{bar}{' ' * start}{marks} {note}".rstrip()]
    wrapped = paragraph(note, " " * (len(indent) + 2 + min(start, _DEEPEST_INDENT))).splitlines()
    return [f"{bar}{' ' * start}{marks}", *(bar + line[len(indent) + 2 :] for line in wrapped)]


def _printable(text: str) -> str:
    return one_line(text).replace("\t", " ")


def _cells(text: str) -> int:
    """How wide the text is on a terminal."""
    return sum(
        0 if unicodedata.combining(character) else 2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in _printable(text)
    )


def _faint(text: str) -> str:
    return click.style(text, fg="blue")
