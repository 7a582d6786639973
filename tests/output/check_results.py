"""Results of `check`, made by hand so that each renderer is tested apart from the prediction."""

from auditor.results.check import (
    CheckResult,
    Finding,
    Fix,
    Narrowing,
    NodeResult,
    Place,
    PoolResult,
    Reason,
    Scaling,
    SettingsResult,
    Skipped,
    WorkloadResult,
)
from auditor.results.common import CatalogInfo


def result(**fields):
    settings = SettingsResult(
        karpenter_version="1.14", kubernetes_version="1.34", whole_cluster=False, region_source="default"
    )
    catalog = CatalogInfo("snapshot", "2026-03-01T00:00:00Z", "snapshot ec2.json")
    return CheckResult(region="us-east-1", catalog=catalog, settings=settings, **fields)


def stuck(name="inference", text="", rule="gpu-count-zero", **fields):
    places = (
        Place(
            file=f"pool{text}.yaml",
            line=14,
            column=11,
            end_column=24,
            text=f"          values: [g6f]{text}",
            note=f"4 types{text}",
        ),
        Place(file="app.yaml", line=9, column=3, end_column=9, text="  gpu: 1", note="each pod needs 1"),
        Place(file="app.yaml", line=3, column=1, end_column=2, text="", note="not quoted"),
    )
    main = Reason(
        rule=rule, nodepool="gpu", message=f"No GPU is counted.{text}", file="pool.yaml", line=14, places=places
    )
    other = Reason(rule=rule, nodepool="cpu", message=f"NodePool cpu has no GPU.{text}", file=None, line=None)
    patch = f"--- pool.yaml\n+++ pool.yaml\n@@ -14,1 +14,1 @@\n-[g6f]{text}\n+[g6f, g6]\n"
    fix = Fix(
        message=f"Allow g6.{text}",
        patch=patch,
        verdict_after="schedulable",
        scheduled_after=2,
        side_effects=(f"It costs more.{text}",),
    )
    defaults = {
        "verdict": "pending",
        "replicas": 2,
        "scheduled": 0,
        "reasons": (main, other),
        "fixes": (fix,),
        "file": "app.yaml",
        "line": 1,
        "narrowing": (Narrowing(nodepool="gpu", constraint=f"family In g6f{text}", types_left=4),),
        "event": f"Failed to schedule pod{text}",
        "fingerprint": "f1",
    }
    return WorkloadResult(id=f"Deployment/default/{name}{text}", **defaults | fields)


def running(name="embedder", **fields):
    return WorkloadResult(id=f"Deployment/default/{name}", verdict="schedulable", replicas=3, scheduled=3, **fields)


def finding(severity="warning", text="", **fields):
    defaults = {"rule": "duplicate-key", "subject": f"NodePool/gpu{text}", "file": f"pool{text}.yaml", "line": 2}
    return Finding(severity=severity, message=f"A key is written twice.{text}", **defaults | fields)


def full(text=""):
    """One of everything, with `text` in each string that can come from a user."""
    pods = {f"Deployment/default/embedder{text}": 1}
    node = NodeResult(nodepool="gpu", instance_type="g5.xlarge", zone="a", capacity_type="spot", pods=pods, gpus=1)
    return result(
        workloads=(running(f"embedder{text}", at_maximum=Scaling(max_replicas=9, scheduled=4)), stuck(text=text)),
        nodepools=(
            PoolResult(name=f"gpu{text}", instance_types=("g5.xlarge",), zones=("a",), over_limits=("g5.48xlarge",)),
        ),
        nodes=(node, node),
        findings=(finding(text=text), finding("info", text), finding("error", text, suppressed=f"Known.{text}")),
        skipped=(Skipped(subject=f"values{text}.yaml", file=None, message=f"It holds no object.{text}"),),
        hourly_cost=2.012,
        patch=stuck().fixes[0].patch,
    )
