"""Rules on EC2's answers: devices that Karpenter miscounts, numbers that mislead, and gaps in what is offered."""

from auditor.rules.rule import Rule

_DEVICES = (
    Rule(
        "gpu-count-zero",
        "error",
        "EC2 reports a GPU count of 0",
        "Karpenter takes GPU capacity from Count, which is 0 for a fraction of a card, and never reads "
        "LogicalGpuCount. It launches no such node for a GPU pod, and may launch one for an ordinary pod.",
        "Give the types nvidia.com/gpu: 1 in a NodeOverlay, or allow a family with whole GPUs.",
        "EC2 reports Count 0 for {device}, so Karpenter believes that it has no GPU.",
        {
            "pool": "{subject} allows {types}. EC2 reports a GPU count of 0 for these ({share}), so Karpenter "
            "believes that they have no {resource} and launches none for a GPU pod, until a NodeOverlay declares it.",
            "pool-auto-mode": "{subject} allows {types}. EC2 reports a GPU count of 0 for these ({share}), so EKS "
            "Auto Mode believes that they have no {resource}, and it has no NodeOverlay to say otherwise.",
        },
    ),
    Rule(
        "gpu-vendor-no-resource",
        "error",
        "The GPU's maker is not one that Karpenter knows",
        "Only NVIDIA, AMD and Habana get a resource. The GPU labels are set all the same, so a NodePool that asks for "
        "instance-gpu-count Gt 0 admits a type on which no GPU pod can be placed.",
        "Require instance-gpu-manufacturer In [nvidia] in GPU NodePools.",
        "The maker is {maker}, so the GPU labels have no resource behind them.",
    ),
    Rule(
        "neuron-under-gpu-info",
        "error",
        "A Neuron chip is described as a GPU",
        "Karpenter counts aws.amazon.com/neuron from NeuronInfo alone. It launches no such node for a Neuron pod, and "
        "the instance-accelerator labels are missing.",
        "Run it in a static NodePool or a node group, with a Neuron AMI. Karpenter voids a NodeOverlay that declares "
        "aws.amazon.com/neuron.",
        "{device} is listed under GpuInfo, and there is no NeuronInfo.",
    ),
    Rule(
        "accelerator-undescribed",
        "error",
        "An accelerator type describes no accelerator",
        "Karpenter takes it for an ordinary machine: it has no device resource and no device labels, gets the standard "
        "AMI, and may be launched for ordinary pods.",
        "Run it in a static NodePool or a node group, with an AMI that has its driver, and keep the family out of "
        "other NodePools.",
        "It has no accelerator key, though other {category} types have one.",
    ),
    Rule(
        "gpu-non-nvidia-image",
        "warning",
        "A GPU of another maker gets the NVIDIA image",
        "The AL2023 and Bottlerocket aliases choose the NVIDIA AMI for whatever has a GPU count label. The node boots "
        "without its driver, which no NodeOverlay can mend.",
        "Give the family an EC2NodeClass of its own that selects the right AMI by id or name.",
        "The maker is {maker}, and an AMI alias would choose the NVIDIA image.",
    ),
    Rule(
        "accelerator-no-resource",
        "warning",
        "An inference accelerator has labels and no resource",
        "InferenceAcceleratorInfo gives labels only, so a pod that requests the device launches nothing. AMI aliases "
        "choose the Neuron image for it.",
        "Declare the device plugin's resource in a NodeOverlay, and pin an AMI that has the driver.",
        "{device} is listed under InferenceAcceleratorInfo, and there is no NeuronInfo.",
    ),
    Rule(
        "accelerator-no-labels",
        "warning",
        "Karpenter does not see FPGAs or media accelerators",
        "It reads neither FpgaInfo nor MediaAcceleratorInfo, so the type has no device label and no device resource.",
        "Select the family by name, and declare the device plugin's resource in a NodeOverlay.",
        "{device} is listed under a key that Karpenter does not read.",
    ),
    Rule(
        "several-device-models",
        "warning",
        "One type lists several device models",
        "Karpenter sets device labels only for a list of one entry, while the resource counts every entry. A NodePool "
        "that selects by device name, count or memory leaves the type out.",
        "Select the family by name.",
        "It lists {devices}, so it gets no device labels.",
    ),
    Rule(
        "neuron-logical-cores",
        "warning",
        "Neuron cores may be advertised in pairs",
        "Karpenter counts physical cores. From core version 3 the Neuron runtime pairs them by default, and the device "
        "plugin is then reported to advertise half as many: a node may be launched for a pod that it cannot hold.",
        "Request whole chips with aws.amazon.com/neuron, not aws.amazon.com/neuroncore.",
        "Karpenter believes in {cores} cores a chip, and the node may advertise {paired}.",
    ),
    Rule(
        "memory-total-mismatch-logical",
        "warning",
        "Device memory does not add up",
        "The total differs from the devices' memory times their number, even counting a fraction of a card as one. "
        "One of the three figures is wrong, and Karpenter's labels and resources rest on two of them.",
        "Confirm the count and the memory on a running instance before you select or plan by them.",
        "The total is {total:,} MiB, and the devices add up to {added:,} MiB.",
    ),
    Rule(
        "memory-total-mismatch",
        "info",
        "Total device memory is not Count times device memory",
        "Karpenter does not read the total. Where Count is 0 this is a second face of gpu-count-zero: a script that "
        "multiplies finds no memory.",
        "Multiply by LogicalGpuCount, or read the total.",
        "The total is {total:,} MiB, and Count times device memory is {added:,} MiB.",
    ),
    Rule(
        "accelerator-listed-twice",
        "info",
        "The same chips are listed under two keys",
        "Karpenter prefers NeuronInfo and is not misled. A script that sums over all keys doubles the chips.",
        "Count NeuronInfo alone.",
        "Its devices are listed under {keys} accelerator keys.",
    ),
)

_NUMBERS_AND_NAMES = (
    Rule(
        "device-memory-implausible",
        "warning",
        "The reported device memory is implausibly large",
        "It is more than twice the host's memory, which suggests a wrong figure; this is a heuristic. Karpenter is not "
        "affected, but a plan made by device memory buys too few chips.",
        "Take the memory of one chip from the product's documentation.",
        "EC2 reports {total:,} MiB of device memory on a host with {host:,} MiB.",
    ),
    Rule(
        "gpu-memory-below-marketed",
        "warning",
        "GPU memory is below the size that it is sold as",
        "The instance-gpu-memory label is in MiB for one device. A card sold as 24 GB has 22888, so a requirement of "
        "Gt 24000, or even Gt 23000, leaves it out.",
        "Set the bound below the size that EC2 reports: Gt 22000 keeps every 24 GB card.",
        "Its label says {mib}, which is {gigabytes} GB: Gt {gigabytes}000 leaves it out.",
    ),
    Rule(
        "gpu-name-shared",
        "warning",
        "One GPU name covers several memory sizes",
        "Selecting by instance-gpu-name admits every size, and Karpenter launches the cheapest type that fits, which "
        "may have too little GPU memory for the model.",
        "Add a lower bound on instance-gpu-memory.",
        "Its {name} has {mib:,} MiB, and other types have the same GPU name with another size.",
    ),
    Rule(
        "gpu-category-unexpected",
        "warning",
        "A GPU type is outside categories g and p",
        "A GPU NodePool with instance-category In [g, p] leaves it out, and a CPU NodePool with NotIn [g, p] takes it.",
        "Tell GPU types from others by whether instance-gpu-count exists.",
        "It has GpuInfo, and its category is {category}.",
    ),
    Rule(
        "gpu-arm64",
        "warning",
        "A GPU type has an arm64 processor",
        "A NodePool without an architecture may launch it as its cheapest GPU, and amd64 images then crash. A NodePool "
        "that requires amd64 never launches it.",
        "Require kubernetes.io/arch in every GPU NodePool, to match your images.",
        "It has a GPU, and runs arm64 images only.",
    ),
    Rule(
        "gpu-name-label-form",
        "info",
        "The GPU's label is spelt differently from its name",
        "Karpenter writes the name in lower case with hyphens, and no other spelling matches.",
        "Use the label's spelling in requirements and node selectors.",
        "{name} is {label} in instance-gpu-name.",
    ),
    Rule(
        "category-not-first-letter",
        "info",
        "The category is longer than one letter",
        "instance-category holds all the leading letters, so i does not match inf, nor t trn. Generations are counted "
        "within a category, so a bound on instance-generation can drop current types.",
        "Name the whole category.",
        "Its category is {category}.",
    ),
    Rule(
        "category-absent",
        "info",
        "The name gives no category",
        "No generation follows the leading letters, so the type lacks the category and generation labels.",
        "Select the family by name.",
        "It has no instance-category and no instance-generation.",
    ),
    Rule(
        "gpu-count-not-monotonic",
        "info",
        "A larger size has fewer GPUs",
        "Moving a NodePool to the next size up can take GPUs away.",
        "Select by instance-gpu-count, not by size.",
        "Its GPU count is {count}, and a size with fewer vCPUs has more.",
    ),
    Rule(
        "host-memory-below-gpu-memory",
        "info",
        "The host has less memory than its GPUs",
        "A pod that requests as much memory as its model takes does not fit, so a larger size is launched, or none.",
        "Allow a larger size, or load the model without holding all of it in host memory.",
        "The host has {host:,} MiB and the GPUs {total:,} MiB.",
    ),
    Rule(
        "gpu-bare-metal",
        "info",
        "A GPU type is bare metal",
        "It has no hypervisor, so instance-hypervisor In [nitro] leaves it out.",
        "Require instance-hypervisor only if you mean to leave out bare metal.",
        "It is bare metal.",
    ),
    Rule(
        "gpu-previous-generation",
        "info",
        "A GPU type is marked as a previous generation",
        "Karpenter ignores the mark. A script that filters on current-generation misses the type.",
        "Do not filter on current-generation when you look for GPUs.",
        "CurrentGeneration is false.",
    ),
    Rule(
        "gpu-no-instance-store",
        "info",
        "A GPU type has no instance store",
        "instanceStorePolicy: RAID0 adds nothing, so images and models must fit on the EBS volume.",
        "Size the volume in blockDeviceMappings.",
        "It has no local disk.",
    ),
)

_PODS_AND_PLACES = (
    Rule(
        "no-spot",
        "warning",
        "The type is not sold as spot",
        "A NodePool that allows only spot capacity cannot launch it.",
        "Allow on-demand in karpenter.sh/capacity-type.",
        "SupportedUsageClasses lacks spot.",
    ),
    Rule(
        "no-on-demand",
        "warning",
        "The type is not sold on demand",
        "A NodePool that allows only on-demand capacity cannot launch it.",
        "Allow spot, or reserve capacity and allow reserved.",
        "SupportedUsageClasses lacks on-demand.",
    ),
    Rule(
        "accelerator-single-zone",
        "warning",
        "Only one zone of the region offers the accelerator",
        "Pods stay Pending if that zone has no subnet, if their volume is elsewhere, or if they must spread over "
        "zones. When the zone runs out there is nowhere else to try.",
        "Keep a subnet in that zone, and allow a second family.",
        "It is offered in one zone of a region: {zones}.",
    ),
    Rule(
        "zones-without-gpu",
        "warning",
        "A zone offers no GPU type",
        "No GPU node can be launched there, so a GPU pod that a volume or a selector ties to the zone stays Pending.",
        "Keep the volumes and zone selectors of GPU pods to the other zones.",
        "No type with a GPU is offered in this zone.",
    ),
    Rule(
        "offered-not-described",
        "warning",
        "A type is offered and not described",
        "Karpenter needs both answers and passes over the type. So does auditor.",
        "Collect again, without filters. EC2's two answers can differ while a type is being rolled out.",
        "It has offerings, and DescribeInstanceTypes did not return it.",
    ),
    Rule(
        "described-not-offered",
        "warning",
        "A type is described and offered nowhere",
        "Karpenter has no zone to launch it in. auditor leaves it out as well.",
        "Allow another type, or collect again if it has just been announced.",
        "It is described, and no zone offers it.",
    ),
    Rule(
        "multi-card-pod-limit",
        "info",
        "The pod limit comes from one network card",
        "Only the default card's interfaces give pods addresses, so the node holds fewer than its size suggests.",
        "Plan with the max_pods that `auditor export` shows.",
        "It holds {pods} pods: the default card has {interfaces} of its {total} interfaces.",
    ),
    Rule(
        "gpu-few-pods",
        "info",
        "A GPU type holds fewer than 30 pods",
        "DaemonSets and the replicas that share a GPU can use up the pod slots first.",
        "Allow a larger size, or use prefix delegation and raise kubelet.maxPods.",
        "It holds {pods} pods.",
    ),
    Rule(
        "tiny-pod-limit",
        "info",
        "The type holds fewer than 8 pods",
        "A few DaemonSets leave no slot for anything else.",
        "Leave the size out with instance-size NotIn.",
        "It holds {pods} pods.",
    ),
    Rule(
        "capacity-block",
        "info",
        "The type is sold in Capacity Blocks",
        "It may have no on-demand price, and Karpenter launches no offering without one. A block is used only when a "
        "node class selects it and the NodePool allows reserved capacity.",
        "Set capacityReservationSelectorTerms, and allow reserved in karpenter.sh/capacity-type.",
        "SupportedUsageClasses has capacity-block.",
    ),
    Rule(
        "architecture-unsupported",
        "info",
        "Karpenter never discovers the type",
        "It asks EC2 for x86_64 and arm64 types only.",
        "Run the type outside Karpenter.",
        "Its architecture is {architectures}.",
    ),
    Rule(
        "accelerator-one-region",
        "info",
        "Only one of the audited regions offers the accelerator",
        "Work that needs the type has no second region to move to.",
        "Try the work on a second type as well.",
        "No other of the {regions} regions audited offers it.",
    ),
)

RULES = (*_DEVICES, *_NUMBERS_AND_NAMES, *_PODS_AND_PLACES)
