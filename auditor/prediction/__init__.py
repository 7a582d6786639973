"""From a cluster to its end state: the launch-and-bind loop."""
