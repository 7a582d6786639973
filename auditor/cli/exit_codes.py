"""The exit codes."""

from enum import IntEnum


class Exit(IntEnum):
    CLEAN = 0
    FINDINGS = 1
    COULD_NOT_RUN = 2
    MISSING_REGIONS = 3
    INTERRUPTED = 130
    PIPE_CLOSED = 141


MEANINGS = {
    Exit.CLEAN: "Nothing is at or above `--fail-on`.",
    Exit.FINDINGS: "Something is. `pending`, `partial` and a refused object are errors, and `unknown` is a warning.",
    Exit.COULD_NOT_RUN: "It could not run: bad usage, unreadable input, nothing to check, no answer, a failed write.",
    Exit.MISSING_REGIONS: "Otherwise clean and written, but some regions are missing; `missing_regions` names them.",
    Exit.INTERRUPTED: "Stopped by Ctrl-C. No file is left half written.",
    Exit.PIPE_CLOSED: "The reader of standard output closed it, as `head` does.",
}
