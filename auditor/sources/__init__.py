"""Files, YAML with positions, Terraform plans and kubectl."""
