"""Seeded damage for the fuzz tests."""

import copy

ODD_VALUES = (None, True, 0, -1, 1.5, 1e308, 10**30, "", "x", "\ud800", "\x1b[2J", [], [[]], [None], {}, {"": {}})
_SPLICES = (b"", b'"', b"{", b"]", b",", b";", b":", b"\n", b"\r", b"\\", b"\0", b"\xff", b"-", b"e9", b"&a ", b"\t")


def damaged_bytes(data, random):
    """With a stretch cut out, replaced or repeated, or the end lost."""
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(data) + 1)
        end = start + random.choice((0, 1, 1, 5, 40, len(data)))
        data = data[:start] + random.choice((*_SPLICES, data[start:end] * 2)) + data[end:]
    return data


def damaged_tree(tree, random):
    """A copy with one entry, at any depth, removed or given an odd value."""
    tree = node = copy.deepcopy(tree)
    while True:
        key = random.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if node[key] and isinstance(node[key], dict | list) and random.random() < 0.85:
            node = node[key]
        elif random.random() < 0.2:
            del node[key]
            return tree
        else:
            node[key] = random.choice(ODD_VALUES)
            return tree
