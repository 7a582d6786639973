"""Looks at EC2's answers before botocore parses them, through its `before-parse` event.

botocore's parser takes any well-formed XML for an answer, so a proxy's page would pass for an empty last page. It also
looks every member up afresh for each element, which made it most of a collection's time. For the two long listings,
the service model is turned into a table of readers once. A test holds the result equal to botocore's.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

from botocore.parsers import ResponseParserError

_Reader = Callable[[Element], Any]

_LONG_LISTINGS = ("DescribeInstanceTypes", "DescribeInstanceTypeOfferings")
_FIRST_TAG = re.compile(rb"<(\w+)")
_SCALARS: dict[str, _Reader] = {
    "string": lambda node: node.text or "",
    "boolean": lambda node: node.text == "true",
    **dict.fromkeys(("integer", "long"), lambda node: int(node.text or "")),
    **dict.fromkeys(("float", "double"), lambda node: float(node.text or "")),
}


def before_parse(
    operation_model: Any, response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: Any
) -> None:
    """Refuse what is not an answer to the call. Parse a long listing, and leave botocore an empty one."""
    if response_dict["status_code"] != 200 or operation_model.service_model.resolved_protocol != "ec2":
        return
    body = response_dict["body"]
    tag = _FIRST_TAG.search(body)
    if tag is None or tag[1].decode() != f"{operation_model.name}Response":
        raise ResponseParserError("not an answer to this call")
    if operation_model.name not in _LONG_LISTINGS:
        return
    try:
        root = fromstring(body)
        namespace = root.tag[: root.tag.find("}") + 1]
        customized_response_dict.update(_answer_reader(operation_model, namespace)(root))
    except (ParseError, ValueError) as error:
        raise ResponseParserError("not valid") from error
    except KeyError:
        # A newer model has a kind of value that is not in _SCALARS: botocore knows it.
        return
    response_dict["body"] = b"<Parsed/>"


@lru_cache(maxsize=128)
def _answer_reader(operation_model: Any, namespace: str) -> _Reader:
    return _reader(operation_model.output_shape, namespace)


def _reader(shape: Any, namespace: str) -> _Reader:
    if shape.type_name == "list":
        read_item = _reader(shape.member, namespace)
        return lambda node: [read_item(item) for item in node]
    if shape.type_name != "structure":
        return _SCALARS[shape.type_name]
    members = {
        namespace + member.serialization.get("name", name): (name, _reader(member, namespace))
        for name, member in shape.members.items()
    }
    return lambda node: {member[0]: member[1](child) for child in node if (member := members.get(child.tag))}
