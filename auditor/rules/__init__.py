"""Each rule's id, severity and words."""
