"""Writing files so that a failure loses nothing."""

import contextlib
import os
import stat

from auditor.errors import AuditorError


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace the file with `content` whole, or leave it as it was."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A pipe or device, such as /dev/stdout, must be written to and not replaced.
            with open(path, "wb") as stream:
                stream.write(content)
        else:
            _replace(os.path.realpath(path), content)
    except OSError as error:
        raise AuditorError(f"cannot write: {error.strerror or error}", os.fspath(path)) from error


def _replace(target: str, content: bytes) -> None:
    folder, name = os.path.split(target)
    scratch = os.path.join(folder, f".{name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        with open(scratch, "xb") as stream:
            with contextlib.suppress(FileNotFoundError):
                os.chmod(scratch, stat.S_IMODE(os.stat(target).st_mode))
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(scratch, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(scratch)
