"""From documents to a cluster: decoding, validation, admission and workload kinds."""
