"""Rules on the files and the cluster that `check` reads."""

from auditor.rules.rule import Rule

_KUSTOMIZE = "`kustomize build {folder} | auditor check -`"

RULES = (
    Rule(
        "duplicate-key",
        "warning",
        "A key is written twice in one mapping",
        "kubectl keeps the last value and drops the first without a word. The prediction does the same.",
        "Merge the two entries, or delete one.",
        "The key {key} is written twice, and only the last one counts.",
    ),
    Rule(
        "file-not-read",
        "info",
        "A file takes no part in the prediction",
        "It holds no Kubernetes object, or it is a template or a patch, which means something only once rendered.",
        "Render it and pass the result on standard input, or leave it out with --exclude.",
        "It holds no Kubernetes object.",
        {
            "empty": "It is empty.",
            "special": "It is not a regular file, or is a link to nothing.",
            "broken": "It does not look like a manifest, and cannot be parsed: {cause}.",
            "document": "The document on line {line} is not a Kubernetes object ({count} such in the file).",
            "helm": "Helm has to render it first: run `helm template {chart} | auditor check -`.",
            "patch": "It is a Kustomize patch, not a whole object: run " + _KUSTOMIZE + ".",
            "kustomization": "It is a kustomization, which is not followed: run " + _KUSTOMIZE + ".",
            "terraform": "Terraform has to render it first: run `terraform plan -out plan` and "
            "`terraform show -json plan | auditor check -`.",
            "template": "It is a template with {{{{ }}}} or {{% %}} directives: render it, and check the result.",
            "template-name": "Its name marks it as a template. Name it on the command line to check it, with --var "
            "for its placeholders.",
            "empty-plan": "The plan holds no Kubernetes object and no EKS node group.",
            "release": "A plan does not hold the objects of a Helm release: pass the output of `helm template` too.",
            "resource": "Of the Kubernetes provider's resources, only kubernetes_manifest is read.",
        },
    ),
    Rule(
        "unrendered-input",
        "warning",
        "The cluster would get other objects than those that were read",
        "Kustomize or Terraform would change or add objects, and the prediction does not see that.",
        "Check the rendered objects.",
        "This kustomization changes or adds objects, and the files were read without it: run " + _KUSTOMIZE + ".",
        {
            "unknown-resource": "The object of {subject} is sensitive or not known until apply, so it is not checked.",
            "typed-resource": "The pods of {subject} are not checked: of the Kubernetes provider's resources, only "
            "kubernetes_manifest is read.",
        },
    ),
    Rule(
        "cluster-read-denied",
        "warning",
        "The cluster refused to list a kind",
        "Objects of that kind may exist unseen, so a verdict that depends on them is unknown.",
        "Grant `list` on the resource; docs/live-cluster.md has the least ClusterRole.",
        "The cluster denied `list` on {resource}, so what depends on them is unknown.",
        {"failed": "The cluster could not list {resource} ({reason}), so what depends on them is unknown."},
    ),
)
