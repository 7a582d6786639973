"""Manifests that are read once and predicted in many regions."""

from msgspec import Struct

from auditor.api.check import check
from auditor.api.config import Config, load_config
from auditor.catalog.catalog import Catalog
from auditor.catalog.load import FilePath
from auditor.results.check import CheckResult
from auditor.sources.inputs import Inputs, read_inputs


class Manifests(Struct, frozen=True):
    """The inputs, with what an auditor.toml says of how to read them and of their cluster."""

    inputs: Inputs
    cluster: Config

    @classmethod
    def read(cls, paths: list[str], config: FilePath | None) -> "Manifests":
        """The config's region, catalog, prices, baseline and ignores are for `check` alone, and are left out."""
        whole = load_config(config)
        cluster = Config(
            whole_cluster=whole.whole_cluster,
            karpenter_version=whole.karpenter_version,
            kubernetes_version=whole.kubernetes_version,
            feature_gates=whole.feature_gates,
            karpenter_settings=whole.karpenter_settings,
        )
        return cls(read_inputs(paths, exclude=whole.exclude, variables=whole.variables), cluster)

    def predict(self, catalog: Catalog, region: str) -> CheckResult:
        """What `check` says in one region, without fixes."""
        return check(self.inputs, region=region, catalog=catalog, config=self.cluster, fixes=False)
