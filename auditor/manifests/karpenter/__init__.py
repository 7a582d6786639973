"""Karpenter's own objects."""
