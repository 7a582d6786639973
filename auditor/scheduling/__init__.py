"""Karpenter's planning and kube-scheduler's binding, pure and apart."""
