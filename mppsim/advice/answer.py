"""All that `predict` has to say about one statement."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mppsim.advice.comparison import AS_IT_STANDS, Comparer, Comparison, Variant
from mppsim.advice.subject import AsGiven, Subject
from mppsim.advice.survey import Survey, survey
from mppsim.advice.verdict import Effect, advice, winner_of, winner_on_server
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
    def to_try(self) -> list[Variant]:
        """The best variant that a plan's own server has settings for, unless it is a loss."""
        winner = winner_on_server(self.comparison)
        may_pay = winner and winner.effect in (Effect.QUICKER, Effect.UNCLEAR)
        return [winner.best_filtered] if may_pay and winner and winner.best_filtered else []

    @property
    def explained(self) -> list[Variant]:
        """Those whose filters are worth listing: as given, the best, and the one to try."""
        winner = winner_of(self.comparison)
        chosen = [self.comparison.named(self.given_name), winner and winner.best_filtered]
        named = {each.name: each for each in (*chosen, *self.to_try) if each}
        return [each for each in named.values() if each.estimate.likely.filters]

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
