"""Capacity, cost and quota for a need, region by region."""
