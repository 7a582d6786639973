"""From a pod template as it is written to the pod that the schedulers see."""
