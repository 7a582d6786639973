"""Rules on the objects themselves: what is refused, assumed or left unread."""

from auditor.rules.rule import Rule

RULES = (
    Rule(
        "invalid-object",
        "error",
        "The API server or Karpenter refuses the object",
        "An object that breaks its schema is not stored, and one that Karpenter's own validation rejects is never "
        "used. It takes no part in the prediction. kubectl refuses unknown fields; other clients drop them silently.",
        "Correct the field that is named.",
        "{subject} is refused: {field} {problem}.",
        {"karpenter": "The API server accepts {subject}, but Karpenter will not use it: {field} {problem}."},
    ),
    Rule(
        "unresolved-placeholder",
        "warning",
        "A placeholder stands in a field that decides scheduling",
        "The file is a template, and the verdict depends on the value that will be filled in.",
        "Give the value with --var NAME=VALUE, or check the rendered file.",
        "{field} of {subject} holds the placeholder {variable}, which has no value.",
    ),
    Rule(
        "pod-refused",
        "error",
        "Admission refuses the pods",
        "The workload is stored, but the API server rejects each pod that its controller tries to create. No pod "
        "shows as Pending: the only sign is a FailedCreate event.",
        "Create the class that the pods name, or bring the pods within the namespace's policies.",
        "The pods of {subject} are refused under {source}: {problem}.",
        {
            "missing": "The pods of {subject} are refused: there is no {kind} called {name}.",
            "set-by-class": "The pods of {subject} are refused: they set {field}, which only a {kind} may decide.",
            "terminating": "The pods of {subject} are refused: the namespace {name} is being deleted.",
            "invalid": "The pods of {subject} are refused: {field} {problem}.",
            "quota": "{quota} allows {hard} of {key}, and the namespace would need {wanted}. "
            "The pods of {subject} that go past it are refused.",
            "quota-count": "{quota} allows {hard} of {key}, and the namespace would need {wanted}, so {subject} "
            "gets no pods.",
            "quota-unnamed": "The pods of {subject} are refused: {quota} counts {key}, "
            "and container {name} does not set it.",
        },
    ),
    Rule(
        "volume-claim-unusable",
        "error",
        "A volume claim of the pods cannot be used",
        "kube-scheduler binds no pod whose claim can be neither bound nor provisioned. Karpenter launches no node "
        "for it, unless only the volume's driver finds the fault.",
        "Create the claim, its volume or its StorageClass, or correct the name.",
        "The volume claim {claim} cannot be used.",
        {
            "missing": "There is no PersistentVolumeClaim called {claim}.",
            "deleting": "The PersistentVolumeClaim {claim} is being deleted.",
            "lost": "The PersistentVolumeClaim {claim} has lost its volume.",
            "volume-missing": "The volume claim {claim} names the PersistentVolume {name}, which does not exist.",
            "volume-deleting": "The PersistentVolume {name} of the claim {claim} is being deleted.",
            "not-bound": "The volume claim {claim} names the PersistentVolume {name}, but cannot be bound to it.",
            "no-volume": "Nothing provisions a volume for the claim {claim}, and no PersistentVolume suits it.",
            "class-missing": "The volume claim {claim} names the StorageClass {name}, which does not exist.",
            "no-class": "The volume claim {claim} names no StorageClass, and the cluster has no default one.",
            "limit-range": "The volume claim {claim} is refused under {source}: it {problem}.",
            "no-driver": "The volume claim {claim} needs the CSI driver {name}, which no node has and no DaemonSet "
            "brings.",
            "access-mode": "The volume claim {claim} asks for {name}, and its StorageClass makes EBS volumes, whose "
            "driver refuses that.",
        },
    ),
    Rule(
        "volume-multi-attach",
        "warning",
        "Pods on several nodes share a volume that attaches to one",
        "Neither scheduler looks at ReadWriteOnce. The pods bind, and those off the first node stay in "
        "ContainerCreating with a Multi-Attach error, holding their GPUs.",
        "Give each pod a claim of its own, as a StatefulSet does, or use a ReadWriteMany volume such as EFS.",
        "The pods of {subject} go on {nodes} nodes and share the ReadWriteOnce claim {claim}. Only those on one node "
        "can start.",
    ),
    Rule(
        "object-assumed",
        "info",
        "An object that the pods refer to is not in the input",
        "The input is taken to be part of a cluster, so the object is assumed to exist and to restrict nothing. "
        "The real one may tie the pods to a zone, or add to what they ask for.",
        "Add the object to the input. With --whole-cluster, what is absent does not exist.",
        "The {kind} {name} is not in the input; {subject} is checked as if it exists and restricts nothing.",
        {"default-class": "No default {kind} is in the input; {subject} is checked as if one serves every zone."},
    ),
    Rule(
        "not-modelled",
        "warning",
        "Something that is not modelled decides when and where the pods run",
        "Other controllers can hold pods back or place them by rules of their own. Karpenter acts only on pods that "
        "a scheduler has marked as unschedulable.",
        "Check a copy without the setting, to learn whether the nodes would serve.",
        "{subject} depends on something that is not modelled.",
        {
            "gates": "The pods of {subject} wait until a controller removes the scheduling gates {names}.",
            "scheduler": "The pods of {subject} are placed by {name}, and only kube-scheduler is modelled.",
            "fargate": "A Fargate profile selects the pods of {subject}. Fargate is not modelled, and has no GPUs.",
            "queue": "{subject} waits in the Kueue queue {name}, whose quotas and flavors are not modelled.",
            "node-name": "The pods of {subject} bypass the scheduler: the kubelet of {name} runs them or fails them.",
            "setting": "{subject} sets {name}, whose effect on its pods is not modelled.",
            "template-elsewhere": "The pods of {subject} come from the {kind} {name}, which is not in the input.",
            "per-pod-label": "{subject} tells pods apart by {name}, which differs from replica to replica.",
            "namespace-labels": "{subject} selects namespaces by label, and the input lacks the Namespace of {names}.",
            "static-volumes": "The claim {name} of {subject} may be bound to any of several existing volumes.",
            "quota": "{quota} allows {hard} of {key}, and the namespace may need {wanted}. "
            "Whether the pods of {subject} are among those refused is not known.",
            "quota-claim": "{quota} allows {hard} of {key}, and the namespace's claims come to {wanted}. "
            "One that {subject} needs may be refused.",
            "quota-scope": "{quota} may refuse the pods of {subject}, which do not all set {key}.",
        },
    ),
    Rule(
        "unknown-workload-kind",
        "warning",
        "An object of an unknown kind asks for an accelerator",
        "Its controller probably makes pods, but how many and with what constraints is not known.",
        "Check the pods or the Deployment that it makes, for instance with --from-cluster.",
        "{subject} asks for {resource}, and the pods that the kind {kind} of {group} makes are not known.",
    ),
    Rule(
        "kind-unreadable",
        "warning",
        "The verdict rests on objects that could not be read",
        "The cluster denied a list, so the absence of such objects from the input proves nothing.",
        "Grant list on the resource, or add the objects as files.",
        "The cluster's {kind} objects could not be read, and they may change the verdict.",
    ),
    Rule(
        "object-not-read",
        "info",
        "An object takes no part in the prediction",
        "Only the kinds that bear on scheduling are read. The others are listed, so that nothing passes unseen.",
        "Nothing, unless the object makes pods: then check those.",
        "The kind {kind} is not read.",
        {
            "node-absent": "It is bound to the node {node}, which is not in the input.",
            "target-absent": "It scales {target}, which is not in the input.",
            "karpenter": "It is Karpenter itself, which is taken to run on nodes that the input does not hold.",
            "spark": "It is a pod template for Spark, which adds the image and the resources when a job is submitted.",
            "v1beta1": "Karpenter 1.0 converts {subject} from v1beta1, and only v1 is read.",
        },
    ),
    Rule(
        "retired-annotation",
        "warning",
        "Pods carry an annotation that Karpenter no longer reads",
        "Karpenter 1.0 dropped do-not-evict and do-not-consolidate, so consolidation and drift may evict these pods.",
        "Replace it with karpenter.sh/do-not-disrupt.",
        "{subject} is annotated {annotation}, which Karpenter has ignored since 1.0; use karpenter.sh/do-not-disrupt.",
    ),
    Rule(
        "nodepool-unused",
        "error",
        "Karpenter passes over a valid NodePool",
        "A NodePool launches nothing while it is being deleted, or if its node class is of a kind that neither "
        "Karpenter's AWS provider nor EKS Auto Mode serves.",
        "Refer to an EC2NodeClass of karpenter.k8s.aws, or to a NodeClass of eks.amazonaws.com.",
        "{subject} launches nothing: its nodeClassRef is a {kind} of {group}, "
        "and not an EC2NodeClass of karpenter.k8s.aws or a NodeClass of eks.amazonaws.com.",
        {"deleting": "{subject} is being deleted, and launches nothing."},
    ),
    Rule(
        "nodeclass-not-ready",
        "error",
        "The cluster reports that a node class is not Ready",
        "Karpenter ignores every NodePool whose node class is not Ready.",
        "Mend what the class's conditions name: usually a selector that matches nothing, or a missing permission.",
        "{subject} is not Ready, so its NodePools launch nothing: {causes}.",
        {"deleting": "{subject} is being deleted, so its NodePools launch nothing."},
    ),
    Rule(
        "launch-failed",
        "warning",
        "The cluster reports a node that did not launch or start",
        "Predictions take EC2 to have capacity and quota. A NodeClaim's conditions and events show where it had not.",
        "For a quota, ask for an increase. For capacity, allow more types, zones or capacity types.",
        "The NodeClaim {claim} reports {reason}: {message}",
    ),
    Rule(
        "cluster-report",
        "info",
        "What the cluster says of the pods",
        "The latest word of the schedulers and controllers, shown beside the prediction.",
        "Compare it with the predicted cause; it is about the cluster as it is, without the files.",
        "From {source}: {message}",
    ),
)
