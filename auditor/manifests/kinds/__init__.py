"""One small reader for each kind of workload."""
