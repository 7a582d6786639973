"""Rules on the catalog, and changes between two catalogs."""
