"""The kinds of device that need a plugin."""

from msgspec import Struct

from auditor.model import keys
from auditor.model.gpu_stack import Role
from auditor.model.instance import InstanceType


class Vendor(Struct, frozen=True):
    role: Role
    name: str
    resources: tuple[str, ...]


NVIDIA = Vendor("nvidia", "NVIDIA", (keys.NVIDIA_GPU,))
AMD = Vendor("amd", "AMD", (keys.AMD_GPU,))
GAUDI = Vendor("gaudi", "Habana", (keys.GAUDI,))
NEURON = Vendor("neuron", "Neuron", (keys.NEURON, keys.NEURON_CORE))
EFA = Vendor("efa", "EFA", (keys.EFA,))
VENDORS = (NVIDIA, AMD, GAUDI, NEURON, EFA)


def vendor_of(resource: str) -> Vendor | None:
    """Whose plugin would advertise the resource."""
    if resource == keys.NVIDIA_GPU + ".shared" or resource.startswith("nvidia.com/mig-"):
        return NVIDIA
    return next((vendor for vendor in VENDORS if resource in vendor.resources), None)


def family_has(role: Role, type_name: str) -> bool:
    """Whether EC2's naming scheme marks the type as having such a device, where no catalog is at hand."""
    instance = InstanceType(type_name)
    special: dict[str, Role] = {"g4ad": "amd", "dl1": "gaudi"}
    by_letters: dict[str | None, Role] = {
        "g": "nvidia",
        "gr": "nvidia",
        "p": "nvidia",
        "inf": "neuron",
        "trn": "neuron",
    }
    return role == (special.get(instance.family) or by_letters.get(instance.category))
