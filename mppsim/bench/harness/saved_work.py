"""The work of a suite's queries in one small file, to be priced again without the tables."""

import lzma
from pathlib import Path

import msgspec
from msgspec.structs import replace

from mppsim.bench.harness.trials import Assignments
from mppsim.errors import SqlError, SqlState
from mppsim.exchange.costs import with_topology
from mppsim.exchange.topologies import STAR
from mppsim.filters.base import Census
from mppsim.filters.sizing import Sizing
from mppsim.filters.spec import Reach
from mppsim.plan.nodes import Site
from mppsim.prediction.predict import predict
from mppsim.prediction.result import Prediction
from mppsim.prediction.target import Target, target_of
from mppsim.prediction.work import FilterWork, Kind, Operator, Work, operators
from mppsim.server_plans.resizing import resized
from mppsim.settings import Settings
from mppsim.storage.directory import write_atomically


class SavedWork(msgspec.Struct, frozen=True, tag_field="format", tag=1):
    schema: str
    settings: dict[str, str]  # that it was planned under, the target's among them
    segments: int  # of the cluster that counted the rows, and so the default for a target
    hosts: int
    queries: dict[str, Work]

    def predict(self, query: str, settings: Assignments | None = None) -> Prediction:
        """With these settings on top of its own. The plan and the filters' places stay."""
        own = Settings().set_all(self.settings).set("target.scale", "1")  # its rows are scaled
        planned = target_of(own, self.segments, self.hosts)
        target = target_of(own.set_all(settings or {}), self.segments, self.hosts)
        if (planned.processes == 1) != (target.processes == 1):
            message = "cannot price a plan for one process on several, or the other way round"
            raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message)
        work = resized(self.queries[query], (), planned.processes, target)
        if not target.settings.anser_runtime_filter:
            return predict(Work(tuple(map(_unfiltered, work.steps)), (), work.notes), target)
        filters = tuple(_under(target, each, work) for each in work.filters)
        return predict(replace(work, filters=filters), target)

    def write(self, path: Path) -> None:
        write_atomically(path, lzma.compress(msgspec.json.encode(self), preset=2))


def read_work(path: Path | str) -> SavedWork:
    try:
        return msgspec.json.decode(lzma.decompress(Path(path).read_bytes()), type=SavedWork)
    except (lzma.LZMAError, msgspec.DecodeError) as error:
        raise SqlError(SqlState.DATA_CORRUPTED, f'"{path}" is not saved work: {error}') from None


def _unfiltered(operator: Operator) -> Operator:
    """The consumers stay, and let every row pass: they know how many rows they had pruned."""
    if operator.kind is Kind.PRODUCER:
        return _unfiltered(operator.inputs[0])
    return replace(operator, inputs=tuple(map(_unfiltered, operator.inputs)), filter=None)


def _under(target: Target, filter: FilterWork, work: Work) -> FilterWork:
    """With what the planner takes from the settings and the cluster decided anew."""
    spec = replace(filter.spec, topology=STAR, may_reroute=False)
    if target.settings.anser_size_from not in ("rows", "hash_rows"):
        spec = replace(spec, estimated_rows=0.0)
    users = (o for o in operators(*work.steps) if o.kind is Kind.CONSUMER and o.filter == spec.cond)
    if spec.reach is not Reach.LOCAL and all(user.site is Site.SEGMENTS for user in users):
        sizing = Sizing(spec, target.settings)
        expected = sizing.planned or sizing.bloom(Census(int(spec.estimated_keys)))
        spec = with_topology(sizing, target.shape, expected)
    return replace(filter, spec=spec)
