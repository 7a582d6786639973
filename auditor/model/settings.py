"""The versions and controller settings that change a verdict."""

from msgspec import Struct

Version = tuple[int, ...]
"""Major, minor and patch; a version given without its patch is that line's latest."""

LATEST_PATCH = 999
NEWEST_KARPENTER: Version = (1, 14, LATEST_PATCH)
DEFAULT_KUBERNETES: Version = (1, 34, LATEST_PATCH)


def format_version(version: Version) -> str:
    """The version as it was given."""
    return ".".join(str(part) for part in version if part != LATEST_PATCH)


class Settings(Struct, frozen=True):
    """Resolved once and passed down. Compare versions as `settings.karpenter >= (1, 9)`."""

    karpenter: Version = NEWEST_KARPENTER
    kubernetes: Version = DEFAULT_KUBERNETES
    whole_cluster: bool = False
    gates: dict[str, bool] = {}
    """Only the feature gates that the user or Karpenter's Deployment sets."""
    vm_memory_overhead: float = 0.075
    reserved_enis: int = 0
    strict_min_values: bool = True
    respect_preferences: bool = True
    ignore_dra_requests: bool = True
    kubernetes_stated: bool = False
    """Whether the user or the cluster gave `kubernetes`."""

    def gate(self, name: str) -> bool:
        """Whether the feature is on. NodeOverlay and StaticCapacity are taken as on: their objects imply it."""
        since, on_from = GATES[name]
        return self.karpenter >= since and self.gates.get(name, self.karpenter >= on_from)


GATES: dict[str, tuple[Version, Version]] = {
    "NodeOverlay": ((1, 7), (1, 7)),
    "StaticCapacity": ((1, 8), (1, 8)),
    "ReservedCapacity": ((1, 3), (1, 6)),
}
"""The gates that change a verdict: the release that added each, and the one from which it is taken as on."""
