"""What the public functions take: wherever there may be several of a thing, one alone will do."""

import os
from collections.abc import Callable, Iterable

from auditor.files import FilePath, file_name

Names = str | Iterable[str]
Paths = FilePath | Iterable[FilePath]
Tell = Callable[[str], None]
"""Is given a line for a person."""


def as_names(names: Names) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    return (names,) if isinstance(names, str) else tuple(names)


def as_paths(paths: Paths) -> tuple[str, ...]:
    """One path or several, as a tuple that has each once."""
    return tuple(dict.fromkeys(map(file_name, [paths] if isinstance(paths, str | os.PathLike) else paths)))
