"""Splits the text that the AWS CLI wrote into documents. A shell loop leaves several in one file."""

import json
import re
from collections.abc import Iterator
from typing import Any

from auditor.catalog.cli_output import ANSWER_KEYS, COMMAND
from auditor.errors import AuditorError
from auditor.files import MAX_DEPTH, TOO_DEEP

# One region is about 4 MiB.
_MAX_YAML_MIB = 32
_BLANK = re.compile(r"\s*")
_JSON_START = re.compile(r"\s*[\[{]")
_TEXT_ROW = re.compile(r"\[[^\n\t]*\]\t")
_YAML_START = re.compile(r"^(?:[\w\"']+:(?:\s|$)|- )", re.MULTILINE)
_YAML_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_YAML_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")


def documents_in(text: str) -> Iterator[Any]:
    """Each JSON or YAML document, as plain values."""
    if _JSON_START.match(text) and not _TEXT_ROW.match(text):
        return _json_documents(text)
    if _YAML_START.search(text):
        return _yaml_documents(text)
    raise AuditorError(f"neither JSON nor YAML; the CLI's text and table output cannot be read. Run `{COMMAND}`")


def _json_documents(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=_mapping, parse_constant=_not_a_number)
    position = 0
    while (blank := _BLANK.match(text, position)) and blank.end() < len(text):
        try:
            document, position = decoder.raw_decode(text, blank.end())
        except json.JSONDecodeError as error:
            cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
            cause = "the JSON is cut short" if cut else f"not valid JSON: {error.msg} (column {error.colno})"
            raise AuditorError(cause, line=error.lineno) from None
        except ValueError:
            raise AuditorError("a number has too many digits") from None
        yield document


def _not_a_number(word: str) -> None:
    raise AuditorError(f"not valid JSON: {word} is not a number")


def _mapping(pairs: list[tuple[str, Any]], line: int | None = None) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise AuditorError(f"an object has the key {key[:60]!r} twice", line=line)
            seen.add(key)
    return mapping


def _yaml_documents(text: str) -> Iterator[Any]:
    """Built from events: PyYAML's loader is several times slower, and deep nesting crashes it."""
    import yaml

    if len(text) > _MAX_YAML_MIB << 20:
        raise AuditorError(f"larger than the limit of {_MAX_YAML_MIB} MiB for a catalog in YAML. Run `{COMMAND}`")
    # The values read so far of each collection that is open, with the line that it starts on.
    stack: list[tuple[list[Any], int]] = [([], 0)]
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            line = event.start_mark.line + 1 if event.start_mark else 0
            if isinstance(event, yaml.ScalarEvent):
                stack[-1][0].append(event.value if event.style else _plain_scalar(event.value))
            elif isinstance(event, yaml.CollectionStartEvent):
                if len(stack) > MAX_DEPTH:
                    raise AuditorError(TOO_DEEP, line=line)
                stack.append(([], line))
            elif isinstance(event, yaml.SequenceEndEvent):
                values, _ = stack.pop()
                stack[-1][0].append(values)
            elif isinstance(event, yaml.MappingEndEvent):
                values, start = stack.pop()
                pairs = list(zip(map(str, values[::2]), values[1::2], strict=True))
                stack[-1][0].extend(_answers(pairs, start) if len(stack) == 1 else [_mapping(pairs, start)])
            elif isinstance(event, yaml.AliasEvent):
                raise AuditorError(f"YAML aliases are not read in a catalog. Run `{COMMAND}`", line=line)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or "it holds a control character"
        raise AuditorError(f"not valid YAML: {problem}", line=mark.line + 1 if mark else None) from None
    yield from (document for document in stack[0][0] if document is not None)


def _answers(pairs: list[tuple[str, Any]], line: int) -> list[dict[str, Any]]:
    """Nothing separates YAML answers that a shell loop joined, so they look like one mapping with repeated keys."""
    parts: list[list[tuple[str, Any]]] = [[]]
    has_answer = False
    for pair in pairs:
        if pair[0] in ANSWER_KEYS:
            if has_answer:
                parts.append([])
            has_answer = True
        parts[-1].append(pair)
    return [_mapping(part, line) for part in parts]


def _plain_scalar(text: str) -> Any:
    if number := _YAML_NUMBER.fullmatch(text):
        return float(text) if number[1] else int(text)
    return _YAML_WORDS.get(text.lower(), text)
