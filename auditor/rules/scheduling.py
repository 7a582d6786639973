"""Rules on why a pod gets no node. `subject` is the NodePool, node group or nodes that turn it away."""

from auditor.rules.rule import Rule

RULES = (
    Rule(
        "no-nodepool",
        "error",
        "Nothing in the input could run the pod",
        "A pod needs a NodePool, a node group or a Node. None is ever assumed.",
        "Pass the files that hold the cluster's NodePools too, or use --from-cluster.",
        "The input has no usable NodePool, node group or Node for it to run on.",
        {
            "named": "The pod asks for {expression}, and the input has no NodePool of that name.{hint}",
            "refused": "{why} So it launches nothing.",
            "unexplained": "Karpenter plans no node for it and none that exists takes it, and no single constraint "
            "accounts for that.",
        },
    ),
    Rule(
        "taint-not-tolerated",
        "error",
        "The pod does not tolerate a taint",
        "A pod must tolerate every NoSchedule and NoExecute taint of a NodePool or node. EKS adds a toleration only "
        "for a NoSchedule taint whose key is an extended resource that the pod itself names.",
        "Add the toleration to the pod.",
        "{subject} has the taint {taints}, which the pod does not tolerate.",
        {
            "nodes": "The pod does not tolerate the taint {taints} of {subject}.",
            "cordon": "The pod cannot go on {subject}: cordoned.",
            "not-ready": "The pod cannot go on {subject}: not Ready, and so tainted {taints}.",
            "unhealthy": "The pod cannot go on {subject}: unhealthy, and so tainted {taints}.",
            "deleting": "The pod cannot go on {subject}: being removed.",
        },
    ),
    Rule(
        "label-undefined",
        "error",
        "The pod selects a label that the NodePool does not set",
        "Karpenter launches for a label only if it is well known, or in the NodePool's labels or requirements. A "
        "label that an agent adds after boot comes too late to start a node.",
        "Select a well-known label, or declare the label on the NodePool.",
        "The pod asks for {expression}, and {subject} does not set that label.{hint}",
        {
            "after-boot": "The pod asks for {expression}, which {setter} sets only after a node has booted. {subject} "
            "does not declare it, so Karpenter launches nothing.{hint}",
            "auto-mode": "The pod asks for {expression}. {subject} belongs to EKS Auto Mode, whose nodes have "
            "{other} instead.",
            "karpenter": "The pod asks for {expression}, which only Auto Mode nodes have. Those of {subject} have "
            "{other} instead.",
            "volume": "By its {kind}, its volume can be used only where {expression} holds, and {subject} does not "
            "set that label.",
            "only-auto": "The pod asks for {expression}, which only the nodes of EKS Auto Mode have. {subject} is not "
            "in Auto Mode.",
            "node-group": "The pod asks for {expression}, which only the nodes of a node group have. {subject} does "
            "not set it.",
            "nodes": "The pod asks for {expression}, which does not hold for {subject}.{hint}",
            "suggestion": " Did you mean {suggestion}?",
            "equivalent": " Karpenter knows the same cards as {equivalent}.",
        },
    ),
    Rule(
        "requirements-conflict",
        "error",
        "No instance type meets the requirements together",
        "The NodePool's requirements, the pod's selector and affinity and its volumes must all hold for one type.",
        "Widen one of the constraints that are named.",
        "No type in {region} meets these together: {constraints}.{hint}",
        {
            "label": "The pod asks for {wanted}, and {subject} has {offered}.{hint}",
            "volume": "Its volume can be used only where {wanted} holds, and {subject} has {offered}.",
            "own-volume": "The pod asks for {wanted}, and its volume can be used only where {offered} holds.",
            "volumes": "Its volumes can be used only where {wanted} hold at once, and no node has that.",
            "single": "No type in {region} meets {constraints}.{hint}",
            "image": " The system comes from {node_class}, which boots {family}.",
            "fraction": " That label is 0 on a fractional GPU, and a NodeOverlay changes no label.",
            "itself": "The pod asks for {wanted} at once, which no node can have.",
            "empty-term": "A required node affinity term is empty, and so matches no node.",
            "relaxed": "{subject} could run it under an earlier required term. Karpenter drops required terms before "
            "preferences, so that term is only ever tried together with {preference}, which fails.",
            "of": "{expression} ({owner})",
        },
    ),
    Rule(
        "no-offering",
        "error",
        "The types are not sold in that zone, or in that way",
        "Type, zone and capacity type must meet in one offering, in a zone where the node class has a subnet. Zone "
        "names differ between accounts: those of a catalog are the names of the account that it was collected in.",
        "Allow a zone or a capacity type in which the types are offered, or allow other types.",
        "{subject} leaves {types}, which EC2 offers in {offered}. That does not meet {constraints}.{hint}",
        {
            "subnets": "{subject} leaves {types}, which EC2 offers in {offered}, and {node_class} has subnets only "
            "in {subnets}.",
            "no-subnet": "{node_class} has subnets only in {subnets}, so {subject} cannot meet {constraints}.",
            "capacity-type": "{subject} leaves {types}, which EC2 sells only as {offered}. That does not meet "
            "{constraints}.",
            "reserved": "{subject} is held to reserved capacity by {constraints}, and {node_class} selects no "
            "capacity reservation that suits it.{hint}",
            "no-terms": " It has no capacityReservationSelectorTerms.",
            "gate": " Karpenter uses none while its ReservedCapacity feature gate is off.",
            "held": " It has {reservations}.",
            "region": "{subject} is held to {types}, which EC2 does not offer in {region}.",
            "foreign": " This check is for {region}, which has no zone {zones}; --region chooses another.",
            "names": " Zone names are those of the account that the catalog came from; zone ids are the same for all.",
        },
    ),
    Rule(
        "type-not-in-catalog",
        "warning",
        "An instance type or family is not in the catalog",
        "The name may be newer than the catalog, retired, or misspelt, so what rests on it is unknown.",
        "Check the spelling, or use --from-aws or a fresh snapshot from `auditor collect`.",
        "{subject} rests on {names}, which the catalog does not have. It may be newer than the catalog, or "
        "retired.{hint}",
    ),
    Rule(
        "type-unsupported",
        "error",
        "The node class rules the types out",
        "EKS Auto Mode launches only listed families, in sizes above `small` with more than one vCPU. Some settings "
        "of an EC2NodeClass need hardware that a type may lack, and a type whose kubelet reservations exceed its "
        "size takes no pod.",
        "Allow other types, or change the setting.",
        "{subject} leaves {types}, which {node_class} rules out by its {setting}.",
        {
            "auto-mode": "{subject} leaves {types}. EKS Auto Mode launches none of them: it takes only the families "
            "on its list (as of {year}), and no nano, micro, small or single-vCPU size.",
            "undiscovered": "{subject} is held to {types}, which Karpenter never launches: it takes only Linux and "
            "Windows types on x86_64 and arm64.",
            "overdrawn": "{subject} leaves {types}, on which the kubelet reservations of {node_class} are larger "
            "than the node.",
        },
    ),
    Rule(
        "insufficient-resource",
        "error",
        "No node has enough of a resource",
        "A pod must fit in a node's allocatable, which is its size less what the kubelet reserves, less what its "
        "DaemonSets request. Limits stand in for missing requests, and sidecars add to them.",
        "Allow a larger size, enlarge the disk or maxPods, or lower the request.",
        "Each pod needs {asked} of {resource}. {subject} leaves it {count}{among}, and the most that it could get is "
        "{room}, on {type}{overhead}.{hint}",
        {
            "none": "Each pod needs {asked} of {resource}, and {subject} leaves it {count} without any: {types}.{hint}",
            "late": "Once the node has booted, DaemonSets take {taken} of its {resource}: {daemons}. Karpenter counts "
            "none that waits for a label which is set after boot, nor what admission adds to one that has not run.",
            "among": " with enough {others}",
            "reserved": ": its allocatable is {size} less {reserved} for the system",
            "reserved-daemons": ": its allocatable is {size} less {reserved} for the system, and {taken} goes to "
            "{daemons}",
            "daemons": ": of its allocatable {size}, {taken} goes to {daemons}",
            "sum": " The request adds up its containers, sidecars and RuntimeClass overhead.",
            "init": " The request is that of an init container.",
            "limit": " The limit stands in for the missing request.",
            "limit-range": " The request comes from a LimitRange.",
            "kubelet": " The system's share follows {settings} of {node_class}.",
            "overlay": " {overlay} sets {resource} there to {amount}.",
            "near": " It is a near miss: the system's share is an estimate until a node of the type has run, and the "
            "real one is usually smaller.",
            "largest": " No type in {region} has that much.",
            "other-device": " Their devices are counted as {resources}.",
            "built-in": " The built-in NodePools of EKS Auto Mode have no accelerators, and cannot be edited.",
            "mega": " M is a million; a thousandth is m.",
            "release": " Karpenter counts it from release 1.1 on.",
            "raid0": " With instanceStorePolicy: RAID0, pod storage is the type's local disks, whatever the volume.",
            "no-disks": " It has no local disks for RAID0, so pod storage is the {size} volume {device} of "
            "{node_class}.",
            "auto-disk": " In Auto Mode pod storage is the ephemeralStorage.size of {node_class}, {size}.",
            "disk": " Pod storage is the {size} volume {device} of {node_class}, whatever local disks a type has.",
            "slots": "{subject} has no pod slot left on the {count} that it allows: {type} holds {size} ({limit}), and "
            "DaemonSets take {taken}{daemons}.",
            "crowded": "{subject} leaves it {count}, with too little {resource} for the DaemonSets alone: {daemons}.",
            "nodes": "Each pod needs {asked} of {resource}, and the most that is free on {subject} is {room} of "
            "{size}.",
            "absent": "Each pod needs {asked} of {resource}, which is not advertised by {subject}.{hint}",
            "estimate": " Figures for {resource} are an estimate: Karpenter takes them from a table of its own.",
        },
    ),
    Rule(
        "resource-unknown",
        "error",
        "Karpenter knows of no type with this resource",
        "Karpenter launches only for resources that it derives from EC2's description of a type. It does not know "
        "time slices, MIG devices, huge pages, or what other plugins advertise.",
        "Declare the resource in a NodeOverlay, or request one that Karpenter knows.",
        "Each pod needs {asked} of {resource}. Karpenter knows no such resource on the types of {subject}, so it "
        "launches nothing until a NodeOverlay declares it.{hint}",
        {"auto-mode": "Each pod needs {asked} of {resource}, which EKS Auto Mode knows on no type.{hint}"},
    ),
    Rule(
        "host-port-taken",
        "error",
        "A host port is taken",
        "Two pods on one node cannot hold the same host port. With hostNetwork every container port is one.",
        "Use another port, or keep the DaemonSet off these nodes.",
        "The pod wants host port {port}, which {daemons} holds on every node of {subject}.",
        {"nodes": "The pod wants host port {port}, which is taken on {subject}."},
    ),
    Rule(
        "limit-reached",
        "error",
        "The NodePool's limit allows no further node",
        "Limits bound the capacity of whole nodes, not what pods request.",
        "Raise the limit by at least a whole node.",
        "{subject} has used {used} of its {resource} limit of {limit}, and the smallest node that fits the pod, "
        "{type}, takes {size} more.",
        {
            "whole": "{subject} has a {resource} limit of {limit}. Limits count whole nodes, and the smallest that "
            "fits the pod, {type}, has {size}.",
            "nodes": "{subject} has {count}, and its nodes limit is {limit}.",
            "static": "{subject} is static: it keeps {count} (replicas: {replicas}{limit}) and never grows for a pod."
            "{hint}",
            "cheapest": " It launches the cheapest type that it allows, {type}, whatever pods ask for.",
            "group": "{subject} is at its maximum size of {size}.",
        },
    ),
    Rule(
        "quota-exceeded",
        "error",
        "The account's vCPU quota allows no further node",
        "EC2 refuses a launch past the quota of the type's group. A new account's quota for GPU types is 0. "
        "Karpenter treats the refusal as a lack of capacity, and tries again every three minutes.",
        "Request a higher quota in Service Quotas, under the code that is named.",
        "The {capacity_type} quota for {group} instances in {region} ({code}) is {quota:,} vCPUs, of which {used:,} "
        "would be in use, and each {type} takes {vcpus}. Request {needed:,}.",
        {"reservation": "{subject} could run it only in a capacity reservation, and none has an instance free."},
    ),
    Rule(
        "min-values-unmet",
        "error",
        "Too few kinds of node are left for minValues",
        "minValues is checked after the pod has narrowed the types, so a valid NodePool can refuse its most "
        "particular pods.",
        "Lower minValues, widen the pod or the NodePool, or set MIN_VALUES_POLICY=BestEffort.",
        "{subject} wants {least} values of {key} (minValues), and the types that suit have {found}.",
        {
            "claim": "{subject} wants {least} values of {key} (minValues), and only {values} is left for the pod. The "
            "API server refuses that NodeClaim, and Karpenter tries no other NodePool.",
            "none": "{subject} has minValues on {key}, which none of these types has. BestEffort lowers it to 0, and "
            "the API server refuses that NodeClaim.",
            "launch": "{subject} wants {least} values of {key} (minValues), and the types that a launch offers to EC2 "
            "have {found}: the reserved ones if there are any, and the 60 cheapest at most. Every launch fails.",
        },
    ),
    Rule(
        "spread-unsatisfiable",
        "error",
        "A topology spread cannot be kept",
        "Karpenter counts every domain that any NodePool allows, even one in which the pod cannot run, and puts a "
        "new node only in the emptiest.",
        "Name the usable zones in the pod's required node affinity, or use whenUnsatisfiable: ScheduleAnyway.",
        "The topology spread over {key} (maxSkew {skew}) sends the next pod to {emptiest}, where {subject} cannot run "
        "it. Karpenter counts that as a domain all the same. Pods so far: {counts}.",
        {
            "min-domains": "The topology spread over {key} asks for minDomains {least} and has {found}, so each takes "
            "only {skew} (maxSkew). Pods so far: {counts}.",
            "no-domain": "The topology spread is over {key}, and Karpenter knows no value of that key which the pod "
            "accepts: no type, NodePool label or node has one.",
            "nodes": "The topology spread over {key} (maxSkew {skew}) rules out {subject}.",
        },
    ),
    Rule(
        "affinity-unsatisfiable",
        "error",
        "A pod affinity or anti-affinity cannot be met",
        "Affinity needs a selected pod in the same domain, and Karpenter never swaps a node for a larger one. "
        "Anti-affinity allows one pod in each domain, and binds the pods that it selects too.",
        "Make the term preferred, or give it more domains or larger nodes.",
        "Its pod affinity ties it to the {key} of the pods that it selects ({domains}), where {subject} cannot add "
        "a node for it.",
        {
            "host": "Its pod affinity over {key} ties it to the node of the pods that it selects, which cannot take "
            "it too. Karpenter does not swap a node for a larger one.",
            "nobody": "Its pod affinity over {key} selects no pod that runs, so there is nowhere for it to go.",
            "anti": "Its anti-affinity allows one pod in each {key}, and every one in which {subject} could run it "
            "is taken: {domains}.",
            "repelled": "The anti-affinity of {others} keeps it out of every {key} in which {subject} could run it: "
            "{domains}.",
            "no-domain": "Its {kind} is over {key}, and {subject} gives that key no value.",
            "tainted": "Karpenter takes the values of {key} for a pod {kind} only from NodePools whose taints the pod "
            "that states it tolerates, PreferNoSchedule too. That leaves out {subject}, for all that the rule binds.",
            "nodes": "A pod {kind} keeps it off {subject}.",
        },
    ),
    Rule(
        "volume-unreachable",
        "error",
        "A volume cannot be used where the pod could run",
        "A bound volume is tied to its zone or node, a ReadWriteOncePod claim serves one pod, and a node attaches "
        "only so many volumes. A class with volumeBindingMode: Immediate picks a zone without regard to the pod.",
        "Allow the volume's zone, or use a StorageClass with volumeBindingMode: WaitForFirstConsumer.",
        "Its volume can be used only where {wanted} holds, and so not on {subject}.",
        {
            "single": "Its volume claim {claim} is ReadWriteOncePod, and another pod uses it.",
            "attach": "No more volumes can be attached to {subject}.",
            "immediate": "Its StorageClass has volumeBindingMode: Immediate, so the volume's zone is picked without "
            "regard to the pod. It can run in {working} but not in {failing}; WaitForFirstConsumer settles that.",
        },
    ),
    Rule(
        "pod-rejected",
        "error",
        "Karpenter does not consider the pod",
        "One restricted key, under any operator and in any required term, makes Karpenter pass the whole pod over. "
        "It can still bind to a node that is there.",
        "Remove the condition, or select a well-known label.",
        "Karpenter rejects the pod.",
        {
            "restricted": "The pod asks for {expression}. That key is restricted, so Karpenter rejects the pod.",
            "release": "The pod asks for {expression}. That key is restricted before Karpenter {release}, so it "
            "rejects the pod.",
            "value": "The pod asks for {expression}, and the only values are {known}, so Karpenter rejects the pod.",
            "bound": "The pod asks for {expression}. A bound must be one whole number from 0 up, so Karpenter "
            "rejects the pod.",
            "fields": "A required term has matchFields, so Karpenter rejects the pod.",
            "opts-out": "The pod asks for a node without karpenter.sh/nodepool, so Karpenter ignores it.",
        },
    ),
    Rule(
        "claim-launches-nothing",
        "error",
        "Karpenter launches no node for a resource claim",
        "Karpenter skips pods with DRA claims by default, and its AWS provider describes no devices to allocate from.",
        "Request nvidia.com/gpu instead, or run the pod on a static NodePool or node group that has the DRA driver.",
        "The pod asks for its device through a DRA resource claim, and Karpenter launches nothing for such pods.",
        {
            "no-devices": "The pod asks for its device through a DRA resource claim. Karpenter's AWS provider "
            "describes no devices, so it launches nothing even with IGNORE_DRA_REQUESTS off.",
        },
    ),
    Rule(
        "node-launched-for-nothing",
        "error",
        "A node is launched and billed, and the pod never binds to it",
        "Karpenter launches on what it believes of a type. If the booted node differs, no scheduling error is "
        "raised: where a resource never registers it waits on that node, and otherwise it launches again and again.",
        "Mend what keeps the resource or label off the node.",
        "{subject} launches {node}, which is billed and never advertises {resource}. Karpenter waits on that node "
        "and launches no other.",
        {
            "fewer": "{subject} launches {node} expecting {expected} of {resource}, and the pod needs {asked}. The "
            "node has {room} free, so nodes are launched and billed without end.",
            "labels": "{subject} launches {node} whose labels do not meet {expression} once it has booted, so "
            "nodes are launched and billed without end.",
            "joins": "{subject} launches {node} that is billed and never joins the cluster, again and again.",
            "other": "{subject} launches {node}, which is billed, and kube-scheduler does not bind the pod to it.",
            "endless": "{subject} would go on launching {types} without end for {workloads}. Each node is billed, "
            "takes no pod and is replaced.",
            "waits": "Karpenter expects {subject} to take the pod, and so launches nothing. kube-scheduler does not "
            "bind it there.",
            "registers": "{subject} has not advertised {resource}. Karpenter expects it to, and so launches no other "
            "node.",
        },
    ),
    Rule(
        "node-group-static",
        "error",
        "A node group would not grow for the pod",
        "Without Cluster Autoscaler a group stays at its desired size: Karpenter never resizes one. Of an empty "
        "group, Cluster Autoscaler knows only EC2's figures and the group's tags.",
        "Raise the desired size, run Cluster Autoscaler, or describe the nodes in node-template tags.",
        "{subject} has {size}, and no Cluster Autoscaler is there to add more.",
        {
            "unsuited": "Cluster Autoscaler does not grow {subject}, because it believes that a new node would not "
            "suit the pod: {why}.",
            "stranded": "{subject} has {size}, and Cluster Autoscaler cannot add any while it has no node to run on.",
        },
    ),
    Rule(
        "gang-incomplete",
        "warning",
        "Only part of a job that needs all its pods would run",
        "The pods that do start wait for the rest. They hold their GPUs and do no work.",
        "Make room for all of it, or admit it whole through a queue such as Kueue.",
        "{subject} needs all {replicas} pods and gets {scheduled}. Those hold {held} and do no work.",
    ),
    Rule(
        "maximum-does-not-fit",
        "warning",
        "A workload could not grow to its autoscaler's maximum",
        "Verdicts are for the starting number of replicas. This is predicted again at the maximum, or with one replica "
        "for a workload that has none.",
        "Raise the limit or quota that stops it, or lower the maximum.",
        "{subject} may grow to {maximum:,} replicas, and {scheduled:,} would get a node. {why}",
        {"zero": "{subject} has no replicas now, and would get no node once it has. {why}"},
    ),
    Rule(
        "preemption",
        "warning",
        "A pod gets its node by evicting others",
        "kube-scheduler evicts pods of lower priority before Karpenter launches anything.",
        "Set preemptionPolicy: Never on its PriorityClass if it should wait for a new node.",
        "{subject} evicts pods of lower priority: {victim}.",
    ),
    Rule(
        "some-types-fail",
        "warning",
        "A launch may pick a type on which the pod would not run",
        "EC2 chooses among the allowed types by price and capacity. The prediction takes the likeliest.",
        "Narrow the NodePool, the spot node group or the pod to the types that work.",
        "{subject} runs on the likeliest pick, but {pool} may also launch {types}, where it would not bind. {why}",
    ),
    Rule(
        "zone-left-to-chance",
        "warning",
        "A pod follows another that may land where it cannot",
        "Karpenter picks a pod's zone without regard to the pods whose affinity will follow it. The prediction takes "
        "one of those zones.",
        "Hold the pods that it selects to the zones in which it can run.",
        "By its pod affinity {subject} must share a zone with {target}, which is free to land in {zones}, where "
        "{subject} cannot run.",
    ),
    Rule(
        "disk-at-limit",
        "warning",
        "A pod asks for all the storage that Karpenter expects",
        "A file system is a little smaller than its volume, so such a pod can launch nodes and bind to none of them.",
        "Enlarge the volume, or lower the request a little.",
        "{subject} asks for {asked} of ephemeral-storage, and Karpenter expects {room} to be free on {node}. The real "
        "node has slightly less.",
    ),
)
