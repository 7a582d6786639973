"""Rules on the objects themselves: what is refused, assumed or left unread."""

from auditor.rules.rule import Rule

RULES = (
    Rule(
        "invalid-object",
        "error",
        "The API server or Karpenter refuses the object",
        "An object that breaks its schema is not stored, and one that Karpenter's own validation rejects is never "
        "used. It takes no part in the prediction. kubectl refuses unknown fields; other clients drop them silently.",
        "Correct the field that is named.",
        "{subject} is refused: {field} {problem}.",
        {"karpenter": "The API server accepts {subject}, but Karpenter will not use it: {field} {problem}."},
    ),
    Rule(
        "unresolved-placeholder",
        "warning",
        "A placeholder stands in a field that decides scheduling",
        "The file is a template, and the verdict depends on the value that will be filled in.",
        "Give the value with --var NAME=VALUE, or check the rendered file.",
        "{field} of {subject} holds the placeholder {variable}, which has no value.",
    ),
)
