"""Valid objects, and every way of spoiling one field of one."""

import json
from pathlib import Path

import yaml

# Through JSON, so that no two places share an object.
OBJECTS = json.loads(
    json.dumps(list(yaml.load_all((Path(__file__).parent / "everything.yaml").read_text(), yaml.CSafeLoader)))
)
JUDGED_BY_API_SERVER = OBJECTS[: next(index for index, each in enumerate(OBJECTS) if each["kind"] == "NodeClass")]

REMOVED, MISSPELT = "<removed>", "<misspelt>"
WRONG_VALUES = (
    None,
    True,
    0,
    -1,
    7,
    1.5,
    10**30,
    1e308,
    "",
    "x",
    "Not valid!",
    "9" * 400,
    [],
    ["x"],
    [None],
    {},
    {"x": "y"},
)
CHANGES = (REMOVED, MISSPELT, *WRONG_VALUES)


def paths_in(value, path=()):
    if path:
        yield path
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield from paths_in(child, (*path, key))


def changed(value, path, change):
    """A copy with one change, which shares all the rest."""
    copy, key = value.copy(), path[0]
    if len(path) > 1:
        copy[key] = changed(value[key], path[1:], change)
    elif change == REMOVED:
        del copy[key]
    elif change == MISSPELT:
        if isinstance(copy, dict):
            copy[key + "s"] = copy.pop(key)
    else:
        copy[key] = change
    return copy


def mutations(objects, changes=CHANGES):
    """Index, path and change of each."""
    return [
        (index, path, change) for index, each in enumerate(objects) for path in paths_in(each) for change in changes
    ]
