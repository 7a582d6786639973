"""Rules on EC2's answers."""

from auditor.rules.rule import Rule

RULES = (
    Rule(
        "gpu-count-zero",
        "error",
        "EC2 reports a GPU count of 0",
        "Karpenter takes GPU capacity from Count, which is 0 for a fraction of a card, and never reads "
        "LogicalGpuCount. It launches no such node for a GPU pod, and may launch one for an ordinary pod.",
        "Give the types nvidia.com/gpu: 1 in a NodeOverlay, or allow a family with whole GPUs.",
        "EC2 describes a GPU and reports a count of 0.",
        {
            "pool": "{subject} allows {types}. EC2 reports a GPU count of 0 for these ({share}), so Karpenter "
            "believes that they have no {resource} and launches none for a GPU pod, until a NodeOverlay declares it.",
        },
    ),
)
