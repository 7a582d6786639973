"""The believed and the booted view of a node."""
