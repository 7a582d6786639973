"""KEDA's ScaledJob, which starts Jobs as events arrive."""

from auditor.manifests.fields import Field
from auditor.manifests.kinds.batch import pods_at_once
from auditor.manifests.kinds.blueprint import Blueprint, Part, custom_template, labelled, name_in
from auditor.manifests.objects import Objects
from auditor.manifests.shapes import check_shape, some

_SPEC = some("minReplicaCount maxReplicaCount", jobTargetRef=some("parallelism completions template"))


def read(root: Field, _: Objects) -> Blueprint:
    check_shape(root["spec"], _SPEC)
    spec = root["spec"]
    job = spec["jobTargetRef"]
    template = labelled(custom_template(job["template"]), {"scaledjob.keda.sh/name": name_in(root)})
    most = spec["maxReplicaCount"].integer(100)
    least = min(spec["minReplicaCount"].integer(), most)
    pods = pods_at_once(job)
    return Blueprint((Part(template, least * pods, most * pods),), scaler=spec["maxReplicaCount"].origin)
