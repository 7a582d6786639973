"""Makes workloads from blueprints: admits their pods, and leaves out the replicas that run already."""

from collections.abc import Collection, Sequence

from msgspec.structs import astuple, replace

from auditor.manifests.census import Census
from auditor.manifests.decoding import Decoding
from auditor.manifests.fields import Field
from auditor.manifests.ids import is_stored, mapping_at, namespace_of
from auditor.manifests.kinds.blueprint import Blueprint, Part, labelled
from auditor.manifests.kinds.registry import POD, READERS, load
from auditor.manifests.objects import Entry
from auditor.manifests.pods.admission import Admitted, admit
from auditor.manifests.pods.policies import Policies
from auditor.manifests.pods.remarks import Remarks
from auditor.manifests.pods.template import QUEUE_LABEL, Template, queue_doubts
from auditor.manifests.reports import Reports
from auditor.manifests.stateful import runs_of_replicas
from auditor.model.fact import Fact
from auditor.model.origin import Origin
from auditor.model.pod import BoundPod, Pod, PodGroup, Workload
from auditor.model.selectors import Labels

_REVISION_LABELS = (
    *("pod-template-hash", "rollouts-pod-template-hash", "controller-revision-hash", "ray.io/cluster"),
    *("controller-uid", "batch.kubernetes.io/controller-uid", "job-name", "batch.kubernetes.io/job-name"),
)
"""The labels whose values only the running pods can tell."""

_Waiting = tuple[Entry, Blueprint]


class Assembly:
    def __init__(self, decoding: Decoding, policies: Policies, census: Census, reports: Reports) -> None:
        self._decoding = decoding
        self._policies = policies
        self._census = census
        self._reports = reports
        self.admitted: dict[Pod, Admitted] = {}
        """The pods that are yet to be created."""

    def workload(self, entry: Entry, blueprint: Blueprint) -> Workload:
        """Takes from the census the pods that would make way: all of an older template, and any beyond `replicas`."""
        bound, waiting = self._existing_pods(entry)
        doubts = [*self._decoding.doubts.get(entry.id, ()), *blueprint.doubts]
        if QUEUE_LABEL in mapping_at(entry.document.data, "metadata", "labels") and not waiting and entry.kind != POD:
            doubts += queue_doubts(Field.of(entry.document, entry.id)["metadata"])
        groups: list[PodGroup] = []
        if bound or waiting:
            groups = self._groups_beside(entry, blueprint, bound, waiting, doubts)
        else:
            for part in blueprint.parts:
                groups += self._groups(entry, part, part.replicas, (), doubts)
        if blueprint.absent:
            doubts += self._doubts_of_absent(entry, blueprint)
        settled = bound and not any(group.replicas for group in groups)
        return Workload(
            entry.id,
            tuple(groups),
            Origin(entry.document),
            blueprint.ordered,
            blueprint.gang,
            () if settled or not doubts else distinct(doubts),
            len(bound),
            blueprint.scaler,
            self._reports.notes(entry, [pod for pod, _ in waiting])
            if "status" in entry.document.data or waiting
            else (),
        )

    def admit(self, entry: Entry, template: Template, created: bool = False) -> Admitted:
        arguments = (template, self._policies, entry.id, namespace_of(entry.document), created)
        admitted = self._decoding.memo.get(arguments, admit, *arguments)
        self._decoding.findings += admitted.findings
        if not created:
            self.admitted[admitted.pod] = admitted
        return admitted

    def drop_outdated_pods(self, entry: Entry) -> None:
        """A manifest with another template than the cluster's brings new pods, and the old ones make way."""
        if entry.replaces is None:
            return
        self._census.waiting.pop(entry.id, None)
        stored = Entry(entry.id, entry.kind, entry.replaces)
        reader, decoding = load(READERS[entry.kind]), self._decoding
        old = decoding.memo.get(("replaced", entry.replaces), decoding.attempt, stored, reader, decoding.objects)[0]
        if old is None or _essence(old) != _essence(self._census.blueprints[entry.id]):
            self._census.bound.pop(entry.id, None)

    def _existing_pods(self, entry: Entry) -> tuple[list[BoundPod], list[_Waiting]]:
        self.drop_outdated_pods(entry)
        return self._census.bound.get(entry.id, []), self._census.waiting.get(entry.id, [])

    def _groups_beside(
        self, entry: Entry, blueprint: Blueprint, bound: list[BoundPod], waiting: list[_Waiting], doubts: list[Fact]
    ) -> list[PodGroup]:
        """The pods that wait in the cluster, as it has admitted them, and those that are yet to be made."""
        parts = blueprint.parts
        running: list[list[BoundPod]] = [[] for _ in range(len(parts) + 1)]
        pending: list[list[_Waiting]] = [[] for _ in range(len(parts) + 1)]
        for pod in bound:
            running[_part_of(parts, pod.pod.labels)].append(pod)
        for each in waiting:
            pending[_part_of(parts, each[1].parts[0].template.labels)].append(each)
        strays = len(running[-1]) + len(pending[-1])
        groups = self._waiting_groups(entry, pending[-1], "", doubts)
        for part, own, waits in zip(parts, running, pending, strict=False):
            if entry.replaces:
                del own[part.replicas :]
            missing = max(part.replicas - len(own) - len(waits), 0)
            missing, strays = max(missing - strays, 0), max(strays - missing, 0)
            groups += self._waiting_groups(entry, waits, part.role, doubts)
            sample = waits[-1][1].parts[0].template.labels if waits else own[-1].pod.labels if own else {}
            revision = {key: sample[key] for key in _REVISION_LABELS if key in sample}
            most = part.max_replicas and max(part.max_replicas - len(own) - len(waits), missing)
            rest = replace(part, template=labelled(part.template, revision), max_replicas=most)
            if missing or most is not None or not waits:
                existing = {pod.id for pod in own} | {pod.id for pod, _ in waits} if part.claims else ()
                groups += self._groups(entry, rest, missing, existing, doubts if missing else [])
        bound[:] = [pod for own in running for pod in own]
        return groups

    def _waiting_groups(self, entry: Entry, waiting: list[_Waiting], role: str, doubts: list[Fact]) -> list[PodGroup]:
        groups: list[PodGroup] = []
        for pod, blueprint in waiting:
            admitted = self.admit(entry, blueprint.parts[0].template, is_stored(pod.document))
            doubts += admitted.doubts
            _extend(groups, PodGroup(admitted.pod, 1, None, role, admitted.refusal))
        return groups

    def _groups(
        self, entry: Entry, part: Part, count: int, existing: Collection[str], doubts: list[Fact]
    ) -> list[PodGroup]:
        if not part.claims:
            admitted = self.admit(entry, part.template, entry.kind == POD and is_stored(entry.document))
            doubts += admitted.doubts
            return [PodGroup(admitted.pod, count, part.max_replicas, part.role, admitted.refusal)]
        groups: list[PodGroup] = []
        for template, replicas in runs_of_replicas(part, count, entry.id, existing, self._policies.storage):
            admitted = self.admit(entry, template)
            doubts += admitted.doubts
            pod = _with_own_claims(admitted.pod, len(part.claims))
            self.admitted[pod] = admitted
            _extend(groups, PodGroup(pod, replicas, None, part.role, admitted.refusal))
        if part.max_replicas is not None:
            # The replicas that an autoscaler adds have claims of their own to come.
            fresh = next(runs_of_replicas(part, 0, entry.id, (), self._policies.storage))[0]
            admitted = self.admit(entry, fresh)
            _extend(groups, PodGroup(admitted.pod, 0, None, part.role, admitted.refusal))
            groups[-1] = replace(groups[-1], max_replicas=part.max_replicas - count + groups[-1].replicas)
        return groups

    def _doubts_of_absent(self, entry: Entry, blueprint: Blueprint) -> list[Fact]:
        remarks = Remarks(entry.id, self._policies.settings.whole_cluster, self._policies.unread_kinds)
        for kind, name, origin in blueprint.absent:
            if remarks.is_missing(kind, name, origin):
                remarks.doubt("not-modelled", "template-elsewhere", origin, kind=kind, name=name)
        self._decoding.findings += remarks.findings
        return remarks.doubts


def distinct(facts: Sequence[Fact]) -> tuple[Fact, ...]:
    """The first of each set of facts that would read the same."""
    first: dict[object, Fact] = {}
    for fact in facts:
        first.setdefault(fact.identity, fact)
    return tuple(first.values())


def _part_of(parts: Sequence[Part], labels: Labels) -> int:
    """The index of the part that a pod belongs to, or the number of parts if none."""
    for index, part in enumerate(parts):
        if not part.marks or part.marks.items() <= labels.items():
            return index
    return len(parts)


def _extend(groups: list[PodGroup], group: PodGroup) -> None:
    """Adds the group to the last one if their pods are alike, or else after it."""
    if groups and groups[-1].refusal == group.refusal and astuple(groups[-1].pod) == astuple(group.pod):
        groups[-1] = replace(groups[-1], replicas=groups[-1].replicas + group.replicas)
    else:
        groups.append(group)


def _with_own_claims(pod: Pod, count: int) -> Pod:
    """No other pod shares the last `count` claims, so their names need not tell replicas apart."""
    volumes = pod.placement.volumes
    own = tuple(replace(volume, claim="") for volume in volumes[-count:])
    return replace(pod, placement=replace(pod.placement, volumes=volumes[:-count] + own))


def _essence(blueprint: Blueprint) -> list[object]:
    """What must agree for two versions of a workload to make the same pods."""
    templates = (part.template for part in blueprint.parts)
    unlabelled = (
        replace(each, labels={key: value for key, value in each.labels.items() if key not in _REVISION_LABELS})
        for each in templates
    )
    return [astuple(template) for template in unlabelled]
