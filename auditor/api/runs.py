"""Several predictions in one call: of separate clusters, or of candidate NodePool sets."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypedDict, Unpack

from auditor.api.baseline import Baseline, BaselineSource, load_baseline
from auditor.api.check import check
from auditor.api.config import Config, load_config
from auditor.catalog.catalog import Catalog
from auditor.catalog.load import FilePath, open_catalog
from auditor.errors import AuditorError
from auditor.manifests.ids import name_of, object_id
from auditor.results.runs import CheckRuns, Run
from auditor.sources.inputs import Inputs, read_inputs, refuse_odd_name


class CheckOptions(TypedDict, total=False):
    """The keyword arguments of `check`."""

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
    exclude: Sequence[str]
    from_cluster: bool
    context: str | None
    workloads: Sequence[str]
    fixes: bool
    config: Config | FilePath | None
    baseline: BaselineSource | None
    warn: Callable[[str], None] | None


def check_each(paths: Iterable[FilePath] = (), **options: Unpack[CheckOptions]) -> CheckRuns:
    """Check each path as a cluster of its own. One that cannot be checked has an `error`, and stops no other."""
    if options.get("from_cluster"):
        raise AuditorError("give --each or --from-cluster, not both")
    config, baseline = _share(options)
    names = _names(paths) or list(config.paths)
    if not names:
        raise AuditorError("nothing to check: give a path for each cluster")
    runs = []
    for name in names:
        options["baseline"] = baseline and baseline.of(name)
        try:
            runs.append(Run(name=name, result=check([name], **options)))
        except AuditorError as error:
            runs.append(Run(name=name, result=None, error=str(error)))
    return CheckRuns(mode="each", runs=tuple(runs))


def check_candidates(
    paths: Iterable[FilePath], candidates: Iterable[FilePath], **options: Unpack[CheckOptions]
) -> CheckRuns:
    """Lay each candidate file or folder in turn over `paths`. Its objects replace those of the same id."""
    config, baseline = _share(options)
    exclude = (*config.exclude, *options.get("exclude", ()))
    variables = {**config.variables, **(options.get("variables") or {})}
    sets = {name: read_inputs([name], variables=variables) for name in _names(candidates)}
    for name, candidate in sets.items():
        if not candidate.documents:
            raise AuditorError("this candidate holds no Kubernetes object", name)
    # Candidates often lie in the folder of the workloads, and each must take part only in its own run.
    apart = [file for candidate in sets.values() for file in candidate.files]
    shared = read_inputs(_names(paths) or config.paths, exclude=exclude, variables=variables, apart=apart)
    if options.get("from_cluster"):
        from auditor.sources.kubectl import read_live

        files = [*shared.documents, *(each for candidate in sets.values() for each in candidate.documents)]
        shared = read_live(options.get("context"), files) + shared
    runs = []
    for name, candidate in sets.items():
        options["baseline"] = baseline and baseline.of(name)
        runs.append(Run(name=name, result=check(_laid_over(shared, candidate), **options)))
    if not runs:
        raise AuditorError("nothing to compare: give a candidate")
    return CheckRuns(mode="candidates", runs=tuple(runs))


def _names(paths: Iterable[FilePath]) -> list[str]:
    names = [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths]
    for name in names:
        refuse_odd_name(name)
    return list(dict.fromkeys(names))


def _share(options: CheckOptions) -> tuple[Config, Baseline | None]:
    """Reads once what all runs have in common, and puts it in `options`."""
    config = options["config"] = load_config(options.get("config"))
    catalog = options.get("catalog") or (None if options.get("from_aws") else config.catalog)
    if catalog is not None:
        options["catalog"] = open_catalog(catalog)
    source = options.get("baseline") or config.baseline
    return config, None if source is None else load_baseline(source)


def _laid_over(shared: Inputs, candidate: Inputs) -> Inputs:
    replaced = {object_id(document) for document in candidate.documents if name_of(document)}
    return shared.without(lambda document: not document.live and object_id(document) in replaced) + candidate
