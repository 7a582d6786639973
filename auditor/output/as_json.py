"""Any result as JSON."""

import msgspec


def as_json(result: msgspec.Struct) -> bytes:
    """The record field for field, indented, with a final line break."""
    return msgspec.json.format(msgspec.json.encode(result), indent=2) + b"\n"
