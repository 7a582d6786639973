"""Quantities are read as kubectl reads them. With `--local` it talks to no cluster."""

import json
import os
import random
import subprocess

import pytest

from auditor.model.quantity import parse_quantity
from tests.conftest import ROOT

KUBECTL = ROOT / os.environ.get("AUDITOR_K8S_BIN", ".tools/k8s/bin") / "kubectl"
SUFFIXES = ["", "n", "u", "m", "e3", "E-2", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti"]

pytestmark = pytest.mark.skipif(not KUBECTL.exists(), reason="needs kubectl")


def kubectl_reads(texts):
    """Each quantity in kubectl's own spelling, or None if it refuses one."""
    limits = {f"example.com/{index}": text for index, text in enumerate(texts)}
    spec = {"containers": [{"name": "main", "resources": {"limits": limits}}]}
    pod = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "sizes"}, "spec": spec})
    command = [KUBECTL, "set", "image", "--local", "-f", "-", "main=example/app", "-o", "json"]
    done = subprocess.run(command, input=pod, capture_output=True, text=True)
    read = None if done.returncode else json.loads(done.stdout)["spec"]["containers"][0]["resources"]["limits"]
    return read and [read[name] for name in limits]


def test_both_read_the_same_amounts():
    rng = random.Random(1)
    numbers = [rng.choice([str(rng.randrange(9999)), f"{rng.uniform(0, 99):.4f}", ".5", "2."]) for _ in range(300)]
    texts = [rng.choice(["", "", "+", "-"]) + number + rng.choice(SUFFIXES) for number in numbers]
    texts += ["Gi", "+", ".", "1e0", " 1 ", 2, 0.1, 1e-7]
    assert list(map(parse_quantity, kubectl_reads(texts))) == list(map(parse_quantity, texts))


@pytest.mark.parametrize("text", ["", "1K", "1GB", "1gi", "1 Gi", "1,5", "0x10", "1e", "1e1.5", "--1", "1..5", "1_000"])
def test_both_refuse_the_same_texts(text):
    assert kubectl_reads([text]) is None
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(text)
