"""All that `predict` has to say about one statement."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mppsim.advice.comparison import AS_IT_STANDS, Comparer, Comparison, Variant
from mppsim.advice.subject import AsGiven, Subject
from mppsim.advice.survey import Survey, survey
from mppsim.advice.verdict import Effect, advice, advised
from mppsim.bench.harness.session import NO_FILTER
from mppsim.bench.workloads.sweep_grid import Grid
from mppsim.cluster.progress import activity


@dataclass(frozen=True)
class Answer:
    name: str
    sql: str
    is_plan: bool
    given: AsGiven
    given_name: str  # of the variant that is the statement as given
    comparison: Comparison
    survey: Survey | None

    @cached_property
    def advice(self) -> str:
        return advice(self.comparison, self.is_plan)

    @property
    def best(self) -> Variant | None:
        """The variant with filters that the advice is about."""
        winner = advised(self.comparison)
        return winner and winner.best_filtered

    @property
    def to_try(self) -> str:
        """SQL for a plan's own server, unless it would be a loss."""
        winner, best = advised(self.comparison), self.best
        if not (winner and best and winner.effect in (Effect.QUICKER, Effect.UNCLEAR)):
            return ""
        lines = best.estimate.server_settings
        return "\n".join([f"-- To try {best.name} on your server:", *lines]) if lines else ""

    @property
    def explained(self) -> list[Variant]:
        """Those whose filters are worth listing: as given, and the best."""
        chosen = filter(None, [self.comparison.named(self.given_name), self.best])
        return [*{each.name: each for each in chosen if each.estimate.likely.filters}.values()]

    @property
    def notes(self) -> list[str]:
        """The model's, about any variant, and the variants that failed."""
        comparisons = [self.comparison, *(self.survey.points.values() if self.survey else ())]
        estimates = [self.given.estimate, *(v.estimate for c in comparisons for v in c.variants)]
        notes = [note for estimate in estimates for note in estimate.likely.notes]
        notes += [f"No prediction for {why}." for each in comparisons for why in each.failures]
        return list(dict.fromkeys([*notes, *(self.survey.notes if self.survey else ())]))


def answer_for(subject: Subject, grid: Grid | None = None, against: Sequence[str] = ()) -> Answer:
    with activity(f"Predicting {subject.name}", "points") as advance:
        comparer = Comparer(subject, against)
        given, comparison = comparer.as_given()
        surveyed = survey(comparer, grid, advance) if grid and grid.values else None
    name = comparer.own_name
    if subject.is_plan:
        name = AS_IT_STANDS if comparison.named(AS_IT_STANDS) else NO_FILTER
    return Answer(subject.name, subject.sql, subject.is_plan, given, name, comparison, surveyed)
