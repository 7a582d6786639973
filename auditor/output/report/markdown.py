"""The report as Markdown, for a CI run's summary or a chat."""

import re
from collections.abc import Iterable, Iterator, Sequence

from auditor.output.diff import News
from auditor.output.escape import markdown
from auditor.output.layout import briefly, devices, gibibytes, money, source, where
from auditor.output.report.view import View
from auditor.words import counted

# GitHub links a bare address even when all its markup is escaped.
_ADDRESS = re.compile(r"(?<=www)\.|:(?=//)", re.IGNORECASE)


def report_markdown(view: View) -> str:
    """All of the page but the table of types, which is report.csv."""
    blocks = [
        f"# {_text(view.headline)}",
        _text(f"GPU audit of {view.scope} {source(view.result.catalog)}"),
        *(f"**Note:** {_text(gap)}" for gap in view.gaps),
        *_changes(view),
        *_anomalies(view),
        *_availability(view),
        *_prices(view),
    ]
    return "\n\n".join(blocks) + "\n"


def _text(text: str) -> str:
    return _ADDRESS.sub(r"\\\g<0>", markdown(text))


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [map(_text, headers), ["---"] * len(headers), *(map(_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _changes(view: View) -> Iterator[str]:
    if view.result.diff is None:
        return
    yield f"## What changed since {_text(view.since)}"
    yield "\n".join(map(_item, view.news)) or "Nothing."
    if rest := len(view.more_news) + view.unlisted_news:
        yield f"report.html and report.json have {counted(rest, 'more change')}."


def _item(news: News) -> str:
    pools = f" ({', '.join(news.affects)})" if news.affects else ""
    rule = f" `{news.rule}`" if news.rule else ""
    return f"- {news.severity}: **{_text(news.subjects)}** {_text(f'in {news.regions}{pools}. {news.message}')}{rule}"


def _anomalies(view: View) -> Iterator[str]:
    yield "## Anomalies"
    for group in view.anomalies:
        rule = group.rule
        pools = f", allowed by {', '.join(group.affects)}" if group.affects else ""
        yield (
            f"- {rule.severity}: **{_text(rule.title)}** `{rule.id}`\n"
            f"  - {_text(f'On {briefly(group.subjects)} in {where(group.regions)}{pools}.')}\n"
            f"  - {_text(rule.explanation)}\n"
            f"  - Remedy: {_text(rule.remedy)}"
        )
    if not view.anomalies:
        yield "No errors and no warnings."


def _availability(view: View) -> Iterator[str]:
    yield "## Zones that offer each GPU family"
    rows = ([region, *(cell.text for cell in cells)] for region, cells in view.map.items())
    yield _table(["region", *view.families], rows) if view.families else "No GPU type is offered."


def _prices(view: View) -> Iterator[str]:
    if not view.prices:
        return
    yield f"## The lowest on-demand price of one GPU in {_text(view.price_region)}"
    rows = (
        [point.row.instance_type, devices(point.row), gibibytes(point.memory_mib), money(point.price, 3)]
        for point in view.prices
    )
    yield _table(["type", "GPUs", "GiB each", f"{view.currency} an hour each"], rows)
