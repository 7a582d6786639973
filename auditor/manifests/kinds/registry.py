"""The workload kinds that are read. A new one needs a reader, and a line here."""

from collections.abc import Callable
from functools import cache
from importlib import import_module

from msgspec import Struct

from auditor.manifests.fields import Field
from auditor.manifests.ids import Kind
from auditor.manifests.kinds.blueprint import Blueprint
from auditor.manifests.objects import Objects


class Reader(Struct, frozen=True):
    """Names a function of this package, which is imported only when its kind turns up."""

    module: str
    function: str
    refers: bool = False
    """It looks at other objects too."""
    member_label: str = ""
    """The label that names the object on what it makes, where a chain of owners may lead through unread kinds."""


@cache
def load(reader: Reader) -> Callable[[Field, Objects], Blueprint]:
    function: Callable[[Field, Objects], Blueprint] = getattr(
        import_module(f"auditor.manifests.kinds.{reader.module}"), reader.function
    )
    return function


POD: Kind = ("", "Pod")
DAEMON_SET: Kind = ("apps", "DaemonSet")
DEPLOYMENT: Kind = ("apps", "Deployment")

READERS: dict[Kind, Reader] = {
    POD: Reader("apps", "read_pod"),
    DAEMON_SET: Reader("apps", "read_daemon_set"),
    DEPLOYMENT: Reader("apps", "read_deployment"),
    ("apps", "ReplicaSet"): Reader("apps", "read_replica_set"),
    ("apps", "StatefulSet"): Reader("apps", "read_stateful_set"),
    ("", "ReplicationController"): Reader("apps", "read_replication_controller"),
    ("batch", "Job"): Reader("batch", "read_job"),
    ("batch", "CronJob"): Reader("batch", "read_cron_job"),
    ("ray.io", "RayCluster"): Reader("ray", "read_cluster"),
    ("ray.io", "RayJob"): Reader("ray", "read_job"),
    ("ray.io", "RayService"): Reader("ray", "read_service"),
    ("kubeflow.org", "PyTorchJob"): Reader("kubeflow", "read_training_job"),
    ("kubeflow.org", "TFJob"): Reader("kubeflow", "read_training_job"),
    ("kubeflow.org", "MPIJob"): Reader("kubeflow", "read_training_job"),
    ("trainer.kubeflow.org", "TrainJob"): Reader("train_job", "read", refers=True),
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): Reader(
        "leader_worker_set", "read", member_label="leaderworkerset.sigs.k8s.io/name"
    ),
    ("jobset.x-k8s.io", "JobSet"): Reader("job_set", "read"),
    ("serving.kserve.io", "InferenceService"): Reader(
        "kserve", "read", refers=True, member_label="serving.kserve.io/inferenceservice"
    ),
    ("argoproj.io", "Rollout"): Reader("rollout", "read", refers=True),
    ("keda.sh", "ScaledJob"): Reader("scaled_job", "read"),
}

REFERRED_TO: frozenset[Kind] = frozenset(
    {
        ("trainer.kubeflow.org", "TrainingRuntime"),
        ("trainer.kubeflow.org", "ClusterTrainingRuntime"),
        ("serving.kserve.io", "ServingRuntime"),
        ("serving.kserve.io", "ClusterServingRuntime"),
    }
)
"""Kinds that make no pods themselves, and that the readers above look up."""
