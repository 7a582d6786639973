"""Rules on NodePools, node classes and overlays themselves, and on what a prediction assumes."""

from auditor.rules.rule import Rule

RULES = (
    Rule(
        "nodepool-empty",
        "error",
        "A NodePool can launch nothing",
        "The API server accepts it, and no type is left by its requirements, its class's subnets or its limits.",
        "Widen one of the constraints that are named.",
        "{subject} can launch nothing. {why}",
    ),
    Rule(
        "gpu-pool-unusable",
        "error",
        "A GPU NodePool would not run a pod that asks for one GPU",
        "Each NodePool of accelerated types is tried with a pod that tolerates its taints and asks for one device.",
        "Mend the cause that is named.",
        "{subject} would not run a pod that asks for one {resource}. {why}",
    ),
    Rule(
        "gpu-pool-untainted",
        "warning",
        "A GPU NodePool would launch for ordinary pods",
        "Karpenter uses any NodePool that suits a pod. Without a taint, pods that need no GPU start GPU nodes, and "
        "keep them from being removed.",
        "Add the taint nvidia.com/gpu:NoSchedule. On EKS, pods that request the GPU tolerate it by themselves.",
        "{subject} has no taint, so a pod that asks for no GPU can launch {node} from it.",
    ),
    Rule(
        "node-class-assumed",
        "info",
        "A node class is not in the input",
        "It is taken as AL2023 with default settings and a subnet in every zone. A pod that fails only on its disk "
        "is unknown.",
        "Pass the file that holds the class.",
        "{subject} is not in the input, and is taken as {family} with defaults in all the region's zones.",
        {
            "disk": "The pod needs more ephemeral-storage than the default disk leaves, and {subject}, which would "
            "say how large the disk is, is not in the input.",
            "windows": "{pool} is for Windows, and {subject}, which would say whether it boots that, is not in the "
            "input.",
        },
    ),
    Rule(
        "node-class-unusable",
        "error",
        "A NodePool's class does not exist or cannot be ready",
        "Karpenter ignores a NodePool whose node class is missing or not ready.",
        "Create or mend the class, or correct nodeClassRef.",
        "{subject} names {class}, which does not exist, so Karpenter ignores the NodePool.",
        {
            "refused": "{subject} names {class}, which is refused, so Karpenter ignores the NodePool.",
            "reported": "The status of {subject} says that {class} is missing or not Ready, so Karpenter ignores the "
            "NodePool.",
            "no-subnets": "{subject} names {class}, whose subnetSelectorTerms match no subnet, so Karpenter ignores "
            "the NodePool.",
        },
    ),
    Rule(
        "capacity-assumed",
        "info",
        "Something about where nodes can launch is assumed",
        "Subnets, placement groups and the free instances of a reservation are known only to AWS, and Auto Mode's "
        "overhead is not published.",
        "Use --from-aws to resolve the selectors, or --from-cluster to read the class's status.",
        "{subject} has no status, so it is taken to have a subnet in each of the region's zones.",
        {
            "reservation": "{subject} does not say how many instances are free in {reservations}; enough are assumed.",
            "placement-group": "{subject} names a placement group, whose zone and size limits are not modelled.",
            "auto-mode": "{subject} is in EKS Auto Mode, whose overhead is not published: near a limit, its figures "
            "are an estimate.",
            "offerings": "The catalog holds no zone offerings, so each type is taken as offered in all zones of "
            "{subject}.",
            "pod-eni": "{subject} requests vpc.amazonaws.com/pod-eni, whose number on each type is an estimate.",
            "aws": "{problem}",
        },
    ),
    Rule(
        "reservation-unknown",
        "warning",
        "Which capacity reservations a node class selects is not known",
        "Selector terms are resolved by EC2. A pod that can run only on reserved capacity is unknown without that.",
        "Use --from-aws or --from-cluster.",
        "It depends on the reservations that the capacityReservationSelectorTerms of {subject} find, which the "
        "input does not hold.",
        {"assumed": "It depends on the capacity reservations of {subject}, which is not in the input."},
    ),
    Rule(
        "feature-gate",
        "info",
        "An object needs a feature gate",
        "NodeOverlay and StaticCapacity are off by default. With its gate off, the object is accepted and does "
        "nothing. An object in the input is taken to have its gate on, unless Karpenter's Deployment says otherwise.",
        "Turn the gate on in Karpenter's settings.featureGates, or say --feature-gate NAME=false.",
        "{subject} works only with Karpenter's {gate} feature gate, which is off by default and is taken as on.",
        {"off": "{subject} does nothing, because the {gate} feature gate is off or not in this release."},
    ),
    Rule(
        "overlay-conflict",
        "error",
        "Karpenter voids a NodeOverlay",
        "Two overlays of one weight may not set the same resource or price on one type, even one that no NodePool "
        "allows. The one whose name sorts first is dropped everywhere.",
        "Give the overlays different weights, or narrow their requirements.",
        "{subject} is void: {other} has the same weight and also sets {what} on {type}.",
    ),
    Rule(
        "overlay-unconfirmed",
        "warning",
        "A NodeOverlay declares what the input does not show on the node",
        "An overlay changes only what Karpenter expects. Something on the node still has to advertise the resource.",
        "Pass the plugin and its configuration too.",
        "{subject} declares {amount} of {resource}, and nothing in the input shows that the node advertises that.",
        {"overstated": "{subject} declares {amount} of {resource}, and {node} really advertises {real}."},
    ),
    Rule(
        "overlay-unused",
        "warning",
        "A NodeOverlay matches nothing",
        "Overlays are matched against a type's labels and the NodePool's template labels, not its requirements. "
        "They never apply in EKS Auto Mode.",
        "Correct the overlay's requirements.",
        "{subject} matches no type that any NodePool allows.",
        {"misses": "{subject} declares {resource}, but its requirements match none of these types in {pool}."},
    ),
    Rule(
        "limit-ineffective",
        "warning",
        "A limit does not do what it seems to",
        "A limit on a name that no node has limits nothing. `limits.nodes` is not counted down within one round, so "
        "pods that arrive together overshoot it.",
        "Limit a resource by its exact name, such as cpu or nvidia.com/gpu.",
        "{subject} limits {resource}, which no node has, so it limits nothing.{hint}",
        {
            "release": "{subject} limits nodes, which before Karpenter 1.11 holds only for a static NodePool.",
            "nodes": "{subject} goes past its limit of {limit}, because pods that arrive together are planned "
            "in one round. The prediction stops at one more, and the real number can be higher.",
        },
    ),
    Rule(
        "value-unknown",
        "warning",
        "A requirement names a value or a key that no type has",
        "Neither is an error. A misspelt value matches nothing, and a key that is not well known becomes a label of "
        "the nodes, whatever their type.",
        "Correct the value or the key.",
        "{subject} lists {values} for {key}, which matches nothing in {region}.{hint}",
        {"key": "{subject} requires {key}, which is no well-known label there and so narrows no type.{hint}"},
    ),
    Rule(
        "version-not-modelled",
        "warning",
        "The version is newer than those that are modelled",
        "The newest rules that are known are used in its place.",
        "Read the release notes for changes to scheduling, or upgrade auditor.",
        "{subject} {version} is newer than {newest}, the newest that is modelled, whose rules are used.",
    ),
)
