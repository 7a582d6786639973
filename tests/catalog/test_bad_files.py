"""Files as people save them, and files that nobody should: the clean result or an AuditorError, and nothing else."""

import gzip
import json
import os
import random
import resource
import subprocess
import sys

import msgspec
import pytest

import auditor
from tests.catalog.mutations import damaged_bytes, damaged_tree
from tests.catalog.test_cli_output import PROJECTION, SHAPES, offerings, query
from tests.catalog.test_price_csv import CLEAN, GERMAN
from tests.catalog.test_snapshot import SAMPLE

ROUNDS = int(os.environ.get("AUDITOR_FUZZ_ROUNDS", 150))
CATALOGS = {
    "snapshot": SAMPLE.read_text(),
    "cli": SHAPES["default"],
    "projection": query(PROJECTION),
    "with offerings": f"[{SHAPES['boto3']}, {offerings(('m5.large', 'us-east-1a'), ('g6.xlarge', 'us-east-1b'))}]",
    "yaml": SHAPES["yaml"],
}


def read(path, data, option="path"):
    """Everything in the catalog, encoded: so it is all built, and all printable."""
    path.write_bytes(data)
    catalog = auditor.load_catalog(**{option: path}, regions=["us-east-1"] * (option == "prices"))
    regions = [catalog.region(name) for name in catalog.regions]
    return msgspec.json.encode([catalog.warnings, regions if option == "path" else regions[0].prices])


def outcome(path, data, option="path"):
    try:
        read(path, data, option)
    except auditor.AuditorError as error:
        assert error.file == str(path)
        assert len(error.cause) < 400
        return "refused"
    return "read"


@pytest.mark.parametrize("name", CATALOGS)
def test_windows_and_gzip_change_nothing(tmp_path, name):
    text, path = CATALOGS[name], tmp_path / "c"
    windows = text.replace("\n", "\r\n")
    forms = [windows.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")]
    forms += [gzip.compress(text.encode()), f"\n\n{text}\n\n".encode(), text.replace("    ", "\t").encode()]
    clean = read(path, text.encode())
    assert all(read(path, form) == clean for form in (forms[:-1] if name == "yaml" else forms))


@pytest.mark.parametrize("name", ["snapshot", "cli", "projection"])
def test_json_cut_anywhere_is_refused(tmp_path, name):
    data = CATALOGS[name].strip().encode()
    assert {outcome(tmp_path / "c", data[:end]) for end in range(0, len(data), len(data) // 97)} == {"refused"}


@pytest.mark.parametrize("name", CATALOGS)
def test_damaged_catalogs_never_crash(tmp_path, name):
    seeded, text = random.Random(name), CATALOGS[name]
    files = [damaged_bytes(text.encode(), seeded) for _ in range(ROUNDS)]
    if name != "yaml":
        files += [json.dumps(damaged_tree(json.loads(text), seeded)).encode() for _ in range(ROUNDS)]
    assert {outcome(tmp_path / "c", data) for data in files} == {"read", "refused"}


@pytest.mark.parametrize("text", [CLEAN, GERMAN], ids=["commas", "semicolons"])
def test_damaged_price_lists_never_crash(tmp_path, text):
    seeded = random.Random(1)
    outcomes = {outcome(tmp_path / "p", damaged_bytes(text.encode(), seeded), "prices") for _ in range(ROUNDS * 2)}
    assert outcomes == {"read", "refused"}


HOSTILE = {
    "empty": lambda: b"",
    "binary": lambda: random.Random(1).randbytes(100_000),
    "deep json": lambda: b"[" * 1_000_000,
    "deep json in a record": lambda: b'{"InstanceType": "a1.large", "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
    "deep snapshot": lambda: b'{"format": "auditor-snapshot", "x": ' + b'{"a":' * 100_000,
    "deep yaml": lambda: b"- " * 1_000_000,
    "deep flow yaml": lambda: b"a: " + b"[" * 1_000_000,
    "alias bomb": lambda: b"- &a0 [x]\n" + b"".join(b"- &a%d [*a%d, *a%d]\n" % (n + 1, n, n) for n in range(99)),
    "long number": lambda: b"[" + b"9" * 1_000_000 + b"]",
    "one long word": lambda: b"a" * 10_000_000,
    "long cell": lambda: CLEAN.encode() + b"us-east-1,m5.large," + b"1" * 1_000_000,
    "gzip bomb": lambda: gzip.compress(b" " * (16 << 20)) * 1000,
    "gzipped empty lists": lambda: gzip.compress(b"[") + gzip.compress(b"[]," * (4 << 20)) * 20,
    "gzipped yaml noise": lambda: gzip.compress(b"- a\n" * (4 << 20)) * 15,
    "gzipped blank lines": lambda: gzip.compress(CLEAN[:44].encode() + b"\n" * (15 << 20)),
    "cut gzip": lambda: gzip.compress(SAMPLE.read_bytes())[:-100],
}
REFUSE_ALL = """
import sys, auditor
for path in sys.argv[1:]:
    for option in ("path", "prices"):
        try:
            auditor.load_catalog(**{option: path})
        except auditor.AuditorError as error:
            print(error.file == path)
"""


def test_hostile_files_are_refused_under_a_memory_cap(tmp_path):
    for name, make in HOSTILE.items():
        (tmp_path / name).write_bytes(make())
    done = subprocess.run(
        [sys.executable, "-c", REFUSE_ALL, *(tmp_path / name for name in (*HOSTILE, "absent"))],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.stderr, done.stdout.split()) == ("", ["True"] * 2 * (len(HOSTILE) + 1))
