"""Manifests that are read once and predicted in many regions."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from auditor.api.arguments import Tell
from auditor.api.check import run_check
from auditor.api.config import Config, load_config
from auditor.catalog.catalog import Catalog
from auditor.files import FilePath
from auditor.results.check import CheckResult
from auditor.sources.inputs import Inputs, read_inputs


class Manifests(Struct, frozen=True):
    """The inputs, with what an auditor.toml says of how to read them and of their cluster."""

    inputs: Inputs
    cluster: Config
    progress: Tell | None

    @classmethod
    def read(cls, paths: Sequence[str], config: FilePath | None, progress: Tell | None) -> "Manifests":
        """The config's region, catalog, prices, baseline and ignores are for `check` alone, and are left out."""
        whole = load_config(config)
        cluster = Config(
            whole_cluster=whole.whole_cluster,
            karpenter_version=whole.karpenter_version,
            kubernetes_version=whole.kubernetes_version,
            feature_gates=whole.feature_gates,
            karpenter_settings=whole.karpenter_settings,
        )
        return cls(read_inputs(paths, exclude=whole.exclude, variables=whole.variables), cluster, progress)

    def in_turn(self, regions: Sequence[str]) -> Iterator[str]:
        """The regions, each announced as its turn comes."""
        for number, region in enumerate(regions, 1):
            if self.progress:
                self.progress(f"Predicting: {region}, {number} of {len(regions)} regions")
            yield region

    def predict(self, catalog: Catalog, region: str) -> CheckResult:
        """What `check` says in one region, without fixes."""
        return run_check(self.inputs, region=region, catalog=catalog, config=self.cluster, fixes=False)
