"""Node groups: nodes that Karpenter does not manage."""

from msgspec import Struct

from auditor.model.origin import NOWHERE, Origin


class NodeGroup(Struct, frozen=True, eq=False):
    name: str
    min_size: int = 0
    desired_size: int = 0
    max_size: int = 0
    origin: Origin = NOWHERE

    @property
    def id(self) -> str:
        return f"NodeGroup/{self.name}"
