"""`auditor.check`, and its forms for separate clusters and for candidate NodePool sets."""

from collections.abc import Mapping
from typing import Any, TypedDict, Unpack

from auditor.api.arguments import Names, Paths, Tell, as_names, as_paths
from auditor.api.baseline import Baseline, load_baseline
from auditor.api.check import run_check
from auditor.api.config import Config, load_config
from auditor.catalog.catalog import Catalog
from auditor.catalog.load import open_catalog
from auditor.errors import AuditorError
from auditor.files import FilePath
from auditor.manifests.ids import name_of, object_id
from auditor.results.check import CheckResult
from auditor.results.runs import CheckRuns, Run
from auditor.sources.inputs import Inputs, read_inputs


class CheckOptions(TypedDict, total=False):
    """The keyword arguments of `check`. Each means what the flag of that name does.

    `config` is an auditor.toml, which is not looked for by itself. `baseline` is an earlier result or its JSON file.
    `fixes=False` leaves out the search for fixes. `warn` is given each warning that the command would print.
    """

    region: str | None
    catalog: Catalog | FilePath | None
    prices: FilePath | None
    from_aws: bool
    profile: str | None
    whole_cluster: bool
    karpenter_version: str | None
    kubernetes_version: str | None
    feature_gates: Mapping[str, bool] | None
    karpenter_settings: Mapping[str, str] | None
    variables: Mapping[str, str] | None
    exclude: Names
    from_cluster: bool
    context: str | None
    workloads: Names
    fixes: bool
    config: FilePath | None
    baseline: CheckResult | CheckRuns | FilePath | None
    warn: Tell | None


def check(paths: Paths = (), **options: Unpack[CheckOptions]) -> CheckResult:
    """Predict what one cluster would do with the manifests in `paths`: files, folders, or `-` for standard input."""
    return run_check(paths, **options)


def check_each(paths: Paths = (), **options: Unpack[CheckOptions]) -> CheckRuns:
    """Check each path as a cluster of its own. One that cannot be checked has an `error`, and stops no other."""
    if options.get("from_cluster"):
        raise AuditorError("give --each or --from-cluster, not both")
    common, config, baseline = _read_once(options)
    names = as_paths(paths) or config.paths
    if not names:
        raise AuditorError("nothing to check: give a path for each cluster")
    runs = []
    for name in names:
        common["baseline"] = baseline and baseline.of(name)
        try:
            runs.append(Run(name=name, result=run_check(name, **common)))
        except AuditorError as error:
            runs.append(Run(name=name, result=None, error=str(error)))
    return CheckRuns(mode="each", runs=tuple(runs))


def check_candidates(paths: Paths, candidates: Paths, **options: Unpack[CheckOptions]) -> CheckRuns:
    """Lay each candidate file or folder in turn over `paths`. Its objects replace those of the same id."""
    common, config, baseline = _read_once(options)
    exclude = (*config.exclude, *common["exclude"])
    variables = {**config.variables, **(options.get("variables") or {})}
    sets = {name: read_inputs([name], variables=variables) for name in as_paths(candidates)}
    for name, candidate in sets.items():
        if not candidate.documents:
            raise AuditorError("this candidate holds no Kubernetes object", name)
    # Candidates often lie in the folder of the workloads, and each must take part only in its own run.
    apart = [file for candidate in sets.values() for file in candidate.files]
    shared = read_inputs(as_paths(paths) or config.paths, exclude=exclude, variables=variables, apart=apart)
    if options.get("from_cluster"):
        from auditor.sources.kubectl import read_live

        files = [*shared.documents, *(each for candidate in sets.values() for each in candidate.documents)]
        shared = read_live(options.get("context"), files) + shared
    runs = []
    for name, candidate in sets.items():
        common["baseline"] = baseline and baseline.of(name)
        runs.append(Run(name=name, result=run_check(_laid_over(shared, candidate), **common)))
    if not runs:
        raise AuditorError("nothing to compare: give a candidate")
    return CheckRuns(mode="candidates", runs=tuple(runs))


def _read_once(options: CheckOptions) -> tuple[dict[str, Any], Config, Baseline | None]:
    """The options with what all runs have in common already read, and the config and baseline among that."""
    config = load_config(options.get("config"))
    catalog, baseline = options.get("catalog"), options.get("baseline")
    catalog = config.catalog if catalog is None and not options.get("from_aws") else catalog
    baseline = config.baseline if baseline is None else baseline
    common = {
        **options,
        "config": config,
        "catalog": None if catalog is None else open_catalog(catalog),
        "exclude": as_names(options.get("exclude", ())),
        "workloads": as_names(options.get("workloads", ())),
    }
    return common, config, None if baseline is None else load_baseline(baseline)


def _laid_over(shared: Inputs, candidate: Inputs) -> Inputs:
    replaced = {object_id(document) for document in candidate.documents if name_of(document)}
    return shared.without(lambda document: not document.live and object_id(document) in replaced) + candidate
