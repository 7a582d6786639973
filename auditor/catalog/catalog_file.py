"""Reads what `--catalog` names: a snapshot, a file of AWS CLI output, or a folder of such files."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from auditor.catalog import snapshot
from auditor.catalog.catalog import Catalog
from auditor.catalog.cli_output import COMMAND, CliOutput
from auditor.errors import AuditorError
from auditor.files import TOO_LARGE, read_decoded

# The CLI's indented output for 34 regions in one file is about 200 MiB.
_MAX_MIB = 256
_MAX_DEPTH = 200
_TOO_DEEP = f"nested deeper than the limit of {_MAX_DEPTH}"
_SUFFIXES = (".json", ".yaml", ".yml", ".json.gz", ".yaml.gz", ".yml.gz")
_BLANK = re.compile(r"\s*")
_JSON_START = re.compile(r"\s*[\[{]")
_YAML_START = re.compile(r"^(?:[\w\"']+:(?:\s|$)|- )", re.MULTILINE)
# A shell loop joins YAML answers with nothing between them, and a YAML reader would keep only the last.
_YAML_ANSWER = re.compile(r"^(?=(?:InstanceTypes|InstanceTypeOfferings|AvailabilityZones):)", re.MULTILINE)


def read_catalog(path: str | os.PathLike[str]) -> Catalog:
    """Raises AuditorError with the file, and the line where one is known."""
    name = os.fspath(path)
    in_folder = os.path.isdir(name)
    output = CliOutput()
    file = name
    try:
        for file in _files_in(name) if in_folder else [name]:
            text = _text_of(file)
            if (stored := snapshot.decode(text)) is not None:
                if in_folder:
                    raise AuditorError("this is a snapshot: give the file itself, not its folder")
                return snapshot.to_catalog(stored)
            for document in _documents(text):
                output.add(document)
        file = name
        return output.catalog(os.path.basename(os.path.normpath(name)))
    except RecursionError:
        raise AuditorError(_TOO_DEEP, file) from None
    except AuditorError as error:
        raise AuditorError(error.cause, file, error.line) from error


def _files_in(folder: str) -> list[str]:
    try:
        names = sorted(name for name in os.listdir(folder) if name.endswith(_SUFFIXES) and not name.startswith("."))
    except OSError as error:
        raise AuditorError(f"cannot read: {error.strerror}") from error
    if not names:
        raise AuditorError("the folder holds no JSON or YAML file")
    return [os.path.join(folder, name) for name in names]


def _text_of(file: str) -> str:
    try:
        text = read_decoded(file, _MAX_MIB << 20).text
    except AuditorError as error:
        if error.cause == TOO_LARGE:
            raise AuditorError(f"larger than a catalog's limit of {_MAX_MIB} MiB (after decompression)") from error
        raise
    if not text or text.isspace():
        raise AuditorError("the file is empty")
    # Files joined with `cat` keep their byte-order marks.
    return text.replace("\ufeff", "")


def _documents(text: str) -> Iterator[Any]:
    if _JSON_START.match(text) and not re.match(r"[^\n]*\S\t", text):
        return _json_documents(text)
    if _YAML_START.search(text):
        return _yaml_documents(text)
    raise AuditorError(f"neither JSON nor YAML; the CLI's text and table output cannot be read. Run `{COMMAND}`")


def _json_documents(text: str) -> Iterator[Any]:
    """One after another, as a shell loop writes them."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_twins)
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


def _without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise AuditorError(f"an object has the key {key[:60]!r} twice")
            seen.add(key)
    return mapping


def _yaml_documents(text: str) -> Iterator[Any]:
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    first_line = 1
    for part in _YAML_ANSWER.split(text):
        try:
            _check_events(yaml.parse(part, loader), first_line)
            documents = list(yaml.load_all(part, loader))
        except yaml.MarkedYAMLError as error:
            line = first_line + error.problem_mark.line if error.problem_mark else None
            raise AuditorError(f"not valid YAML: {error.problem}", line=line) from None
        except (yaml.YAMLError, ValueError, OverflowError) as error:
            raise AuditorError(f"not valid YAML: {str(error).splitlines()[0][:100]}") from None
        yield from (document for document in documents if document is not None)
        first_line += part.count("\n")


def _check_events(events: Iterator[Any], first_line: int) -> None:
    """Deep nesting would crash the C loader, and aliases can expand without end. The CLI writes neither, nor tags."""
    import yaml

    depth = 0
    for event in events:
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_DEPTH:
            raise AuditorError(_TOO_DEEP, line=first_line + event.start_mark.line)
        if isinstance(event, yaml.AliasEvent) or getattr(event, "tag", None):
            cause = f"YAML aliases and tags are not read in a catalog. Run `{COMMAND}`"
            raise AuditorError(cause, line=first_line + event.start_mark.line)
