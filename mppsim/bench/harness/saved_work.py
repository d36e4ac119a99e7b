"""A query's work in a file, so that it can be priced again without the tables."""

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
from mppsim.prediction.work import FilterWork, Kind, Work, operators
from mppsim.server_plans.resizing import resized
from mppsim.settings import Settings


class SavedWork(msgspec.Struct, frozen=True, tag_field="format", tag=1):
    schema: str
    query: str
    settings: dict[str, str]  # that it was planned under, the target's among them
    segments: int  # of the cluster that counted the rows, and so the default for a target
    hosts: int
    work: Work

    def predict(self, settings: Assignments | None = None) -> Prediction:
        """With these settings on top of its own. The plan and the filters' places stay."""
        own = Settings().set_all(self.settings).set("target.scale", "1")  # its rows are scaled
        planned = target_of(own, self.segments, self.hosts)
        target = target_of(own.set_all(settings or {}), self.segments, self.hosts)
        if (planned.processes == 1) != (target.processes == 1):
            message = "cannot price a plan for one process on several, or the other way round"
            raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message)
        work = resized(self.work, (), planned.processes, target)
        filters = tuple(_under(target, each, work) for each in work.filters)
        return predict(replace(work, filters=filters), target)


def read_work(path: Path | str) -> SavedWork:
    try:
        return msgspec.json.decode(Path(path).read_bytes(), type=SavedWork)
    except msgspec.DecodeError as error:
        raise SqlError(SqlState.DATA_CORRUPTED, f'"{path}" is not saved work: {error}') from None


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
