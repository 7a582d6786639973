"""Whether a node's first volume can hold its image. EC2 makes no volume that is smaller than its snapshot."""

from auditor.model.fact import Fact
from auditor.model.karpenter import NodeClass
from auditor.model.node_group import NodeGroup
from auditor.model.quantity import GIB
from auditor.nodes.images import Image

_DEVICE = "/dev/xvda"


def _least_gib(image: Image) -> int:
    """The size of a published image's snapshot. An image whose variant is not known may be anyone's."""
    if not image.variant:
        return 0
    if image.system == "Bottlerocket":
        return 4 if image.variant == "nvidia" else 2
    return 20 if image.system == "AL2023" else 0


def small_volume(source: NodeClass | NodeGroup, image: Image) -> Fact | None:
    if isinstance(source, NodeGroup):
        # On Bottlerocket, a group's size is that of the data volume.
        size = source.volume_gib if image.system != "Bottlerocket" else 0
        origin = source.origin.at("diskSize" if source.eksctl_cluster is None else "volumeSize")
    elif device := next((each for each in source.devices if each.name == _DEVICE and each.size), None):
        # Karpenter rounds up to whole GiB, so 20G is 19.
        size, origin = -(-(device.size or 0) // GIB), device.origin.at("ebs", "volumeSize")
    else:
        return None
    least = _least_gib(image)
    if not 0 < size < least:
        return None
    case = "nvidia" if (image.system, image.variant) == ("Bottlerocket", "nvidia") else ""
    return Fact(
        "volume-smaller-than-image", {"image": image.name, "size": size, "least": least}, origin, source.id, case
    )
