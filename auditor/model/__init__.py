"""Quantities, requirements, taints, and the objects that carry them."""
