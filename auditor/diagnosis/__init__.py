"""The smallest cause of each failure, and the findings on NodePools."""
