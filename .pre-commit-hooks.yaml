# A pod and its NodePool are in different files, so the hook checks `paths` of auditor.toml, or those in `args`,
# and not merely the files that changed.
- id: auditor
  name: auditor check
  description: Predicts which pods would stay Pending under the NodePools in this repository.
  entry: auditor check
  language: python
  files: (\.(ya?ml|json)|(^|/)auditor\.toml)$
  pass_filenames: false
