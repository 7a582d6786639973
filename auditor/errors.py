"""The one exception that callers need to know."""


class AuditorError(Exception):
    """The work could not be done: bad usage, unreadable input, or no answer from AWS or a cluster."""

    def __init__(self, cause: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(cause, file, line)
        self.cause = cause
        self.file = file
        self.line = line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        return f"{place}: {self.cause}" if place else self.cause
