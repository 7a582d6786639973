"""Rules on what a node turns out to be once it has booted, on node groups, and on resource claims."""

from auditor.rules.rule import Rule

_IDLE = "Karpenter launches the node all the same, waits for the resource without a time limit, and launches no other."

_PLUGINS = (
    Rule(
        "plugin-missing",
        "error",
        "No device plugin advertises the resource",
        f"The kubelet knows nothing of accelerators; a device plugin tells it of them. {_IDLE} Only Bottlerocket's "
        "NVIDIA variant and Auto Mode bring a plugin of their own.",
        "Install the vendor's device plugin. For NVIDIA, the GPU Operator or Bottlerocket also brings one.",
        "The cluster has no {vendor} device plugin and the image of {owner} brings none, so {resource} is never "
        "advertised.",
        {
            "disabled": "{subject} has its device plugin turned off and no other runs, so {owner} never advertises "
            "{resource}.",
            "gfd": "The cluster has no NVIDIA device plugin, so {owner} never advertises {resource}. {subject} runs "
            "GPU Feature Discovery, which only sets labels.",
            "dra": "The cluster has no NVIDIA device plugin, so {owner} never advertises {resource}. {subject} is a "
            "DRA driver, which offers GPUs only to resource claims.",
            "refused": "{subject} is invalid, so no {vendor} device plugin advertises {resource} on {owner}.",
            "bottlerocket": "The settings of {subject} turn Bottlerocket's own NVIDIA device plugin off.",
            "existing": "{owner} seems to have {vendor} devices and advertises no {resource}. The input holds no "
            "device plugin for them.",
            "pod-eni": "{subject} does not set ENABLE_POD_ENI, so no node advertises vpc.amazonaws.com/pod-eni.",
        },
    ),
    Rule(
        "plugin-kept-off",
        "error",
        "The device plugin does not run on the node",
        "A plugin is a DaemonSet, so it must tolerate the node's taints and match its labels like any pod. Some of "
        f"those labels come from Node Feature Discovery, which must get there first. {_IDLE}",
        "Add the toleration to the plugin, or put the label that it needs on the NodePool or node.",
        "The GPU Operator ({part}) has not marked {owner} as a GPU node, since Node Feature Discovery reports no "
        "NVIDIA card there. No device plugin runs to advertise {resource}.",
        {
            "taint": "{part} does not tolerate the taint {taint} of {owner}, which therefore never advertises "
            "{resource}.",
            "operator-taint": "The GPU Operator's DaemonSets ({part}) do not tolerate the taint {taint} of {owner}, "
            "so no device plugin runs there to advertise {resource}. A list in spec.daemonsets.tolerations replaces "
            "the default, so keep nvidia.com/gpu in it.",
            "label": "{part} runs only on nodes with {needs}. {owner} does not match, and so never advertises "
            "{resource}.",
            "late-label": "{part} runs only on nodes with {needs}. Such labels come from {setters}; nothing puts one "
            "on {owner}, so the plugin never starts there to advertise {resource}.",
            "nfd-taint": "The Node Feature Discovery (NFD) worker of {part} does not tolerate the taint {taint} of "
            "{owner}, so the label that the device plugin waits for never appears.",
            "nfd-label": "The Node Feature Discovery (NFD) worker {part} runs only on nodes with {needs}, so {owner} "
            "never gets the label that the device plugin waits for.",
            "nfd-fields": "Node Feature Discovery ({subject}) labels the card {label}, which {part} does not look "
            "for. With sources.pci.deviceLabelFields: [vendor] in nfd-worker.conf it sets pci-10de.present.",
            "sandbox": "By its sandboxWorkloads.defaultWorkload, {part} keeps the GPUs of {owner} for virtual "
            "machines. The label nvidia.com/gpu.workload.config=container would bring {resource}.",
            "opt-out": "The label {label} on {owner} keeps the GPU Operator's device plugin or driver away, so "
            "{resource} is never advertised.",
            "refused": "The pods of {part} are never created, so nothing advertises {resource}. {refusal}",
        },
    ),
    Rule(
        "plugin-cannot-start",
        "error",
        "The device plugin reaches the node and exits",
        f"NVIDIA's plugin stops on a config that it cannot use, and advertises nothing. {_IDLE}",
        "Correct the plugin's config.",
        "The NVIDIA device plugin of {subject} cannot start on {owner}: {problem}.",
    ),
    Rule(
        "plugin-assumed",
        "info",
        "A device plugin that is not in the input is taken as installed",
        "Without --whole-cluster the input is a part of a cluster. A plugin that is left out is taken to reach every "
        "node and to share nothing. One that is kept off a node is the commonest cause of a Pending GPU pod.",
        "Add the plugin's DaemonSet or the GPU Operator's ClusterPolicy to the input.",
        "The input holds no {vendor} device plugin. One is assumed to run on every node and advertise {resource}.",
        {
            "eksctl": "eksctl is assumed to have installed the {vendor} device plugin for {subject}, as it does "
            "unless told not to.",
            "pod-eni": "The VPC CNI is not in the input. It is assumed to run with ENABLE_POD_ENI=true.",
        },
    ),
    Rule(
        "gpu-stack-conflict",
        "warning",
        "Two parts of the GPU stack do the same job",
        "The kubelet keeps only the last plugin to register for a resource, and the GPU Operator's driver and toolkit "
        "collide with those that an EKS NVIDIA image already has.",
        "Keep one of the two.",
        "{subject} and {other} are both NVIDIA device plugins, and run on the same nodes.",
        {
            "built-in": "{subject} runs an NVIDIA device plugin on {image}, which has one built in.",
            "ami": "{subject} installs its own {part} on {image}, which has one. Set spec.{part}.enabled to false.",
            "second-policy": "The GPU Operator obeys one ClusterPolicy. {other} is read, and {subject} is not.",
        },
    ),
    Rule(
        "efa-not-attached",
        "error",
        "The node has no EFA interface",
        "A type that supports EFA gets the interfaces only if its launch asks for them.",
        "List them in the EC2NodeClass's networkInterfaces, or set efaEnabled on the node group.",
        "This node of {subject} was launched for pods that ask for no vpc.amazonaws.com/efa, so it has none.",
        {"group": "{subject} does not enable EFA (efaEnabled), so its nodes have no vpc.amazonaws.com/efa."},
    ),
)

_IMAGES = (
    Rule(
        "ami-missing",
        "error",
        "There is no AMI to launch",
        "An EC2NodeClass whose terms find no image never becomes ready, and its NodePools are ignored. If only some "
        "types lack one, Karpenter still plans for them; the launch then fails, and no other NodePool is tried.",
        "Use an alias such as al2023@latest, or allow only the types that the image supports.",
        "{subject} selects {images}, with no AMI for {kind} types, so their launch fails again and again.",
        {
            "retired": "{subject} never becomes ready: {image} has no AMI for Kubernetes {kubernetes}, since Amazon "
            "Linux 2 ended with 1.32.",
            "too-new": "{subject} never becomes ready: {image} needs Kubernetes 1.35, not {kubernetes}.",
            "too-old": "{subject} never becomes ready: {image} was not built for Kubernetes {kubernetes}, which "
            "takes Bottlerocket {first} or later.",
            "predates": "{subject} never becomes ready: {image} is older than Kubernetes {kubernetes}.",
        },
    ),
    Rule(
        "volume-smaller-than-image",
        "error",
        "The node's first volume cannot hold its image",
        "EC2 refuses a volume that is smaller than the AMI's snapshot, with InvalidBlockDeviceMapping. AL2023 takes "
        "20 GiB. Bottlerocket takes 2, and 4 in its NVIDIA variant, so a class that works for other types can fail "
        "for GPUs alone.",
        "Raise the size of the volume. Write it in Gi: 20G is only 19 GiB.",
        "{subject} gives /dev/xvda {size} GiB, and {image} needs {least}, so EC2 refuses every launch.",
        {
            "nvidia": "{subject} gives /dev/xvda {size} GiB, and the NVIDIA variant of {image} needs {least}, so EC2 "
            "refuses every launch of a GPU type."
        },
    ),
    Rule(
        "ami-assumed",
        "info",
        "An AMI is taken to suit the NodePool's types",
        "An id or tags do not tell an image's architecture. If no allowed type has it, every launch fails.",
        "Use an alias, or add the EC2NodeClass with its status.",
        "The architecture of the AMI {images} of {subject} is not known, and is taken to suit each type.",
    ),
    Rule(
        "ami-predates-kubernetes",
        "warning",
        "The pinned AMI is older than the Kubernetes version that is assumed",
        "An alias finds only the images built for the cluster's version. Nothing in the input states that version, so "
        "the pin is taken to work.",
        "Give the cluster's version with --kubernetes-version, or pin a later release.",
        "{subject} pins {image}, which is older than Kubernetes {kubernetes}. On that version it never becomes ready.",
    ),
    Rule(
        "driver-missing",
        "error",
        "The node has no driver for its accelerator",
        f"A plugin finds only the devices that a driver runs. {_IDLE} An alias picks the image with the right driver "
        "for each type; an AMI chosen by name, id or tags is matched by architecture alone.",
        "Use an alias at a recent version, or the accelerated variant of the image.",
        "{subject} boots {image}, a {variant} image with no {maker} driver, so the node joins without its devices.",
        {
            "grid": "A fraction of a GPU needs the GRID driver, which {image} of {subject} lacks; it came in {first}.",
            "too-old": "{family} needs NVIDIA driver 595, which {image} of {subject} lacks; it came in {first}.",
            "575": "{image} of {subject} has NVIDIA driver 575, whose GRID build fails on these types; v20250807 "
            "mends it.",
            "operator": "{subject} installs NVIDIA driver {branch}, which does not run the GPUs of {family}.",
            "toolkit": "{subject} installs a driver on {image} but no container toolkit, so no container sees a GPU.",
            "existing": "{part} should run on {owner}, and yet it advertises no {resource}. The plugin's log shows "
            "whether it finds the driver.",
            "unhealthy": "{owner} has {resource} and none of it is allocatable: its plugin has stopped, or reports "
            "the devices unhealthy.",
        },
    ),
    Rule(
        "node-never-joins",
        "error",
        "The instance never becomes a node",
        "Karpenter deletes an instance that has not registered after 15 minutes and launches another, without end.",
        "Use an image that supports the type and the settings.",
        "{image} of {subject} has no driver for {family} before Bottlerocket 1.66.0 on Kubernetes 1.37, so the node "
        "never joins.",
        {
            "raid0": "{subject} asks for RAID0, which {image} cannot set up before 1.22.0, so the node never joins.",
            "family": "{subject} boots {image}, which is {system}, with the userData of amiFamily {family}, so the "
            "node never joins.",
            "user-data": "The userData of {subject} is not valid TOML, so Karpenter cannot launch Bottlerocket.",
        },
    ),
    Rule(
        "node-smaller-than-expected",
        "error",
        "The node has less room than Karpenter expects",
        "Karpenter plans from the node class alone. A pod that fits the plan and not the node makes it launch again "
        "and again.",
        "Make the node class say what the node really has.",
        "The userData of {subject} limits the node to {real} pods. Karpenter reads only spec.kubelet.maxPods.",
        {
            "raid0": "Karpenter counts local disks for {subject} but sets no RAID0 up on {family}, so the node has "
            "{real} of ephemeral-storage.",
            "huge-pages": "The userData of {subject} reserves {real} of memory as huge pages. Karpenter counts it as "
            "free until a NodeOverlay declares them.",
            "root-volume": "rootVolume makes Karpenter count /dev/xvda of {subject}, but Bottlerocket keeps pod "
            "storage on /dev/xvdb, which leaves {real} of ephemeral-storage.",
        },
    ),
    Rule(
        "node-setting-ignored",
        "warning",
        "A node setting has no effect",
        "Karpenter writes part of a node's configuration itself, and none of it for the Custom family.",
        "Set it where it takes effect.",
        "The userData of {subject} sets a pod limit, which Karpenter replaces with its own. Use spec.kubelet.maxPods.",
        {
            "custom": "Karpenter plans by spec.kubelet of {subject}, but does not pass it to a Custom AMI. Its "
            "userData is taken to set the same.",
            "not-bottlerocket": "The userData of {subject} has Bottlerocket's plugin settings, which {image} ignores.",
        },
    ),
    Rule(
        "startup-taint-stays",
        "warning",
        "Nothing seems to remove a startup taint",
        "Verdicts take startup taints as removed. If one stays, the node is never initialized: it is billed, takes "
        "only pods that tolerate the taint, and Karpenter launches no other.",
        "Run the agent that removes the taint, or take the taint off the NodePool.",
        "No DaemonSet tolerates the startup taint {taint} of {subject}. Unless a controller removes it, pods stay "
        "Pending beside a node that is billed.",
    ),
    Rule(
        "label-overwritten",
        "error",
        "A declared label changes after boot",
        "Karpenter launches for the value on the NodePool, and feature discovery then writes the true one.",
        "Declare the value that the node will really have, or select a label that Karpenter knows.",
        "{subject} declares {key}={declared}, but {setter} changes it to {real} after boot.",
    ),
    Rule(
        "node-software-unknown",
        "warning",
        "The input does not show what the node will advertise",
        "The verdict depends on software or settings that are not in the input, or on a fact that no source confirms.",
        "Add what the reason names to the input. If a node of the kind is running, --from-cluster shows what it has.",
        "It is not known whether the AMI {image} of {subject} has the accelerator's driver. An alias, an EKS image's "
        "full name or the object's status would tell.",
        {
            "driver-unlisted": "No source says whether {image} of {subject} has a driver for {family}.",
            "operator-driver": "It is not known whether the driver that {subject} installs runs {family}.",
            "bundled": "The cluster has no device plugin for {resource}, unless the custom AMI {image} brings one.",
            "nfd-absent": "{subject} waits for the label {label} from Node Feature Discovery (NFD), which is not in "
            "the input. nvidia.com/gpu.present=true on the node also satisfies NVIDIA's chart.",
            "nfd-label": "Whether Node Feature Discovery (NFD) sets {label} for {subject} depends on its config or "
            "on the hardware, which the input does not show.",
            "feature-rule": "{subject} waits for the label {label}, which {rule} may set. Its conditions are not "
            "evaluated.",
            "operator-absent": "{subject} waits for the label {label} from the GPU Operator, whose ClusterPolicy is "
            "not in the input.",
            "operator-nfd": "{subject} tolerates the taints of {owner}, but its Node Feature Discovery (NFD) worker "
            "has its own tolerations, by default only for nvidia.com/gpu, and is not in the input.",
            "bottlerocket-label": "{subject} waits for the label {label}, and no source says whether Bottlerocket "
            "sets it.",
            "held-back": "The node's devices depend on {subject}, which may not start. {cause}",
            "other-pods": "The node's devices depend on {subject}, which starts only if other pods are where it "
            "requires. That is not followed for a DaemonSet.",
            "port-race": "The node's devices depend on {subject}, which shares the host port {port} with {other} and "
            "cannot evict it. Only one of them starts.",
            "node-race": "The node's devices depend on {subject}, which an anti-affinity keeps apart from {other}, and "
            "which cannot evict it. Only one of them starts.",
            "other-plugin": "{subject} is a device plugin of an unknown kind, which might advertise {resource}.",
            "unread": "DaemonSets or ClusterPolicies could not be read, so it is not known what advertises {resource}.",
            "config-map": "{subject} reads its sharing settings from {config_map}, which is not in the input.",
            "templated": "Placeholders hide the device plugin settings in the userData of {subject}.",
            "setting": "The plugin settings of {subject} are known from Bottlerocket {first} on. {image} may refuse "
            "them, and then does not boot.",
            "mps-daemon": "{subject} shares GPUs by MPS, which needs a control daemon that is not in the input.",
            "mig-layout": "{subject} asks for the MIG layout {layout}, which is not known for the {card} card.",
            "mig-setting": "The MIG profile in the settings of {subject} is not known for the {card} card.",
            "new-plugin": "{subject} would be new on {owner}. Whether it then advertises {resource} depends on its "
            "driver, which the input does not show.",
            "two-plugins": "Two NVIDIA device plugins with different settings run on the nodes of {subject}. The "
            "last to register wins.",
            "label": "Whether {setter} gives a node the label {label}, and with which value, depends on hardware or "
            "software that the input does not show.",
            "neuron-cores": "The Neuron runtime pairs the cores of {family} by default, which leaves {real} of the "
            "{believed} aws.amazon.com/neuroncore that Karpenter counts. The input does not show that setting.",
            "auto-mode-disk": "Auto Mode keeps pod storage on local NVMe if that is larger than the volume of "
            "{subject}. No source says whether it counts that ephemeral-storage when it picks a type.",
            "zone": "The input does not say in which zones the nodes of {subject} are.",
            "efa": "The launch template of {subject} decides whether its nodes have EFA interfaces.",
            "raid0": "Karpenter counts local disks for {subject}, but on a Custom AMI only its userData can set up "
            "the RAID0 that ephemeral-storage needs.",
            "pod-eni": "No source says whether Auto Mode nodes advertise vpc.amazonaws.com/pod-eni.",
        },
    ),
)

_SHARING = (
    Rule(
        "resource-renamed",
        "error",
        "The node advertises its GPUs under another name",
        f"Time-slicing and MPS can rename nvidia.com/gpu, and MIG can split it into other resources. {_IDLE}",
        "Request the name that the node advertises and declare it in a NodeOverlay, or turn the renaming off.",
        "The nodes of {owner} advertise {advertised}, and no {resource}.",
        {
            "shared": "Under {mode} with renaming, the nodes of {owner} advertise {advertised} and no {resource}.",
            "mig": "MIG splits the cards of {owner}. Its nodes advertise {advertised}, and only unsplit cards count "
            "as {resource}.",
            "existing": "{owner} advertises {advertised}, and no {resource}.",
            "mig-card": "The {card} cards of {owner} have no MIG, so they never give {resource}.",
            "mig-profile": "The {card} cards of {owner} never give {resource}. Their MIG profiles are {profiles}.",
            "mig-unsplit": "Nothing splits the cards of {owner} into {resource}. That takes a MIG manager, a layout "
            "that it knows in the label nvidia.com/mig.config, and the mixed strategy.",
            "mig-strategy": "Under the MIG strategy {strategy}, the nodes of {owner} advertise {advertised}. Only "
            "mixed gives {resource}.",
        },
    ),
    Rule(
        "sharing-unknown-to-karpenter",
        "error",
        "Karpenter counts only whole physical cards",
        "Slices and MIG devices appear once a node has booted. Karpenter reads no plugin config, so it launches "
        "nothing for a resource name or an amount that the hardware alone does not have.",
        "Declare the resource in a NodeOverlay's capacity.",
        "By {mode} in {subject}, a node would advertise {replicas} of {resource} for each card. Karpenter counts "
        "physical cards until a NodeOverlay declares the slices.",
        {
            "mig": "{resource} appears only after the MIG manager has split a card ({cards}) under the mixed "
            "strategy. Karpenter launches for it only if a NodeOverlay declares it.",
            "mig-profile": "No card that is known on EC2 has the MIG profile of {resource}.",
            "unconfigured": "{resource} appears only under time-slicing or MPS with renaming, which nothing in the "
            "input sets up. Karpenter launches for it only if a NodeOverlay declares it.",
        },
    ),
    Rule(
        "gpu-unusable",
        "warning",
        "The pod binds and cannot use its GPU",
        "The scheduler counts resources, and knows nothing of runtimes, licences or the plugin's own limits.",
        "Make the change that the message names.",
        "{subject} asks for more than 1 of {resource} in one container. It binds, and then fails with "
        "UnexpectedAdmissionError, since the plugin has failRequestsGreaterThanOne "
        "(fail-requests-greater-than-one) on.",
        {
            "runtime": "{subject} binds to a k3s node and starts under runc, where it sees no GPU. Set "
            "runtimeClassName: nvidia.",
            "licence": "{image} of {subject} lacks the GRID licence daemon, so a fractional GPU degrades after 24 "
            "hours. Bottlerocket 1.49.0 has it.",
            "mig": "The cards of {owner} are split by MIG, but {subject} has the MIG strategy none and advertises "
            "them whole, where CUDA finds no device. Use single or mixed.",
        },
    ),
)

_GROUPS = (
    Rule(
        "node-group-unavailable",
        "warning",
        "The node group's instance type is not known to be on offer",
        "A group is modelled with the first of its types that the catalog offers in each of its zones.",
        "Check the type, the zones and the region, or use a newer catalog.",
        "The catalog has none of the types of {subject} in {region}: {types}.",
        {
            "zones": "{subject} is in {zones}, where EC2 offers none of its types: {types}.",
            "launch-template": "The instance type of {subject} is in a launch template, which the input does not hold.",
        },
    ),
    Rule(
        "node-group-unhealthy",
        "warning",
        "EKS reports a problem with the node group",
        "The prediction takes the group to have its desired nodes, which a failed or degraded one may not.",
        "Read health.issues in the group's description.",
        "{subject} has the status {status}; its health issues: {codes}.",
    ),
)

_CLAIMS = (
    Rule(
        "claim-unresolved",
        "error",
        "A resource claim cannot be evaluated",
        "kube-scheduler holds a pod back until its claims, their templates and their device classes exist. A selector "
        "that fails on a device, as on a missing attribute, ends the attempt on every node.",
        "Create the object, or correct the selector; has() guards an attribute that only some devices have.",
        "The pod's resource claim needs {subject}, which does not exist.",
        {
            "refused": "The pod's resource claim needs {subject}, which is refused.",
            "error": "A selector of {subject} fails on a device, which stops the pod's resource claim: {cause}.",
        },
    ),
    Rule(
        "claim-unmet",
        "error",
        "No node has free devices for a resource claim",
        "A claim is met from the ResourceSlices that drivers publish for running nodes. A device must pass every "
        "selector of the class and of the request. Karpenter launches no node for a claim.",
        "Match the values that the driver publishes, or add nodes with a static NodePool or a node group.",
        "The claim {subject} asks for class {device_class}, and a selector of {holder} rejects all {devices} devices "
        "that are left to it. They have {published}.",
        {
            "bare": "The claim {subject} asks for class {device_class}, and a selector of {holder} rejects all "
            "{devices} devices that are left to it.",
            "no-slices": "No node publishes a device in a ResourceSlice, so the claim {subject} cannot be allocated.",
            "short": "The claim {subject} asks for {count} of class {device_class}. Of {matching} matching devices "
            "{taken} are taken, and no node has more than {most} free.",
            "constraint": "No node that the pod may use has enough free devices that meet the constraint of the claim "
            "{subject} on {attributes}.",
            "elsewhere": "No one node that the pod may use has free devices for all of the claim {subject}.",
            "pinned": "The claim {subject} is shared and allocated, so its pods can run only where its devices are.",
            "crowded": "The claim {subject} is reserved for {most} pods, the most that may share one.",
        },
    ),
    Rule(
        "claim-unknown",
        "warning",
        "It is not known whether a resource claim can be met",
        "Claims are decided by DeviceClasses and by the ResourceSlices that running nodes publish.",
        "Add the objects to the input, or use --from-cluster.",
        "The pod's resource claim needs {subject}, which is not in the input.",
        {
            "unpublished": "A node runs a DRA driver, but its ResourceSlices are not in the input, so it is not known "
            "whether it has devices for the pod's claim.",
            "no-library": "The selectors of a resource claim are CEL, which needs the dra extra: pip install "
            "cel-expr-python.",
            "unsupported": "A selector of {subject} could not be evaluated for the pod's claim: {cause}.",
            "search": "The pod's claims can be combined in too many ways to try them all.",
        },
    ),
)

RULES = (*_PLUGINS, *_IMAGES, *_SHARING, *_GROUPS, *_CLAIMS)
