"""What the public functions take: wherever there may be several of a thing, one alone will do."""

import os
from collections.abc import Callable, Iterable

from auditor.errors import AuditorError
from auditor.files import FilePath, file_name

Names = str | Iterable[str]
Paths = FilePath | Iterable[FilePath]
Tell = Callable[[str], None]
"""Is given a line for a person."""


def as_names(names: Names) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    given = (names,) if isinstance(names, str) else tuple(names)
    refuse_empty(*given)
    return given


def refuse_empty(*values: str | None) -> None:
    """An empty value is most often a variable that was not set, and must not stand for the default."""
    if "" in values:
        raise AuditorError("a name or version is empty; leave the flag out to get its default")


def as_paths(paths: Paths) -> tuple[str, ...]:
    """One path or several, as a tuple that has each once."""
    return tuple(dict.fromkeys(map(file_name, [paths] if isinstance(paths, str | os.PathLike) else paths)))
