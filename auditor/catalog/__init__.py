"""EC2's answers, prices and quotas: collected, stored and loaded."""
