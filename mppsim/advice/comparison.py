"""One statement under each strategy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mppsim.advice.subject import AsGiven, Estimate, Ratio, Subject
from mppsim.bench.harness.session import NO_FILTER
from mppsim.bench.harness.trials import Assignments
from mppsim.errors import SqlError, SqlState
from mppsim.settings import STRATEGIES, Settings

STRATEGY, NONE = "anser.strategy", "none"
AS_SET, AS_IT_STANDS = "your settings", "as it stands"


@dataclass(frozen=True)
class Variant:
    name: str
    settings: Assignments  # on top of the user's
    estimate: Estimate


@dataclass
class Comparison:
    """At one point: with the same target. A variant that failed is left out, and noted."""

    unfiltered: Variant | None = None
    filtered: list[Variant] = field(default_factory=list)  # the user's own choice first
    failures: list[str] = field(default_factory=list)

    @property
    def variants(self) -> list[Variant]:
        return [self.unfiltered, *self.filtered] if self.unfiltered else self.filtered

    def named(self, name: str) -> Variant | None:
        return next((each for each in self.variants if each.name == name), None)

    def speed_up(self, variant: Variant | None) -> Ratio | None:
        """Over the run with no filter. None if either of them has no prediction."""
        base = self.unfiltered
        return variant.estimate.speed_up(base.estimate) if variant and base else None


class Comparer:
    """Remembers predictions, since the points of a survey share some."""

    def __init__(self, subject: Subject, asked_for: Sequence[str] = ()) -> None:
        """`asked_for`: the strategies to try beside the user's settings; by default all."""
        self._subject, self.asked_for = subject, asked_for
        self._known: dict[object, Estimate | str] = {}
        own = _filter_settings(subject)
        name = own[STRATEGY] if len(own) == 1 else AS_SET
        self.own_name = NO_FILTER if name == NONE else name
        # By name, the settings of each variant that has filters.
        self.contenders = {name: own} | {each: {STRATEGY: each} for each in asked_for or STRATEGIES}
        self.contenders.pop(NONE, None)

    def as_given(self) -> tuple[AsGiven, Comparison]:
        given = self._subject.as_given()
        comparison = self.at({}, self.contenders)
        if self._subject.is_plan and given.estimate.likely.work.filters:
            comparison.filtered.insert(0, Variant(AS_IT_STANDS, {}, given.estimate))
        return given, comparison

    def at(self, point: Assignments, contenders: dict[str, dict[str, str]]) -> Comparison:
        """`point` goes on top of each contender's settings."""
        comparison = Comparison()
        for name, own in {NO_FILTER: {STRATEGY: NONE}, **contenders}.items():
            rest = {k: v for k, v in point.items() if name != NO_FILTER or not is_about_filters(k)}
            if isinstance(found := self._predict(own, rest), str):
                comparison.failures.append(f"{name}: {found}")
            elif name == NO_FILTER:
                comparison.unfiltered = Variant(name, {**point, **own}, found)
            else:
                comparison.filtered.append(Variant(name, {**own, **point}, found))
        return comparison

    def _predict(self, *layers: Assignments) -> Estimate | str:
        key = tuple(tuple(layer.items()) for layer in layers)
        if key not in self._known:
            try:
                self._known[key] = self._subject.predict(*layers)
            except SqlError as error:
                if error.state is SqlState.CONNECTION_FAILURE:
                    raise
                self._known[key] = _without_values(error)
        return self._known[key]


def strategies_named(lists: Iterable[str]) -> list[str]:
    """From comma-separated names. Raises SqlError."""
    names = (name.strip() for text in lists for name in text.split(","))
    return [Settings().set(STRATEGY, name).anser_strategy for name in names]


def is_about_filters(setting: str) -> bool:
    return setting.startswith("anser.") or any(setting in each for each in STRATEGIES.values())


def _filter_settings(subject: Subject) -> dict[str, str]:
    """The user's strategy, and those of its settings that the user has changed."""
    name = NONE if subject.setting("anser.runtime_filter") == "off" else subject.setting(STRATEGY)
    pure = Settings(STRATEGIES[name])
    own = {each: subject.setting(each) for each in STRATEGIES[name] if name != NONE}
    changed = {each: value for each, value in own.items() if value != pure.show(each)}
    # Setting a profile resets the other settings, so with one they must all be given.
    return {STRATEGY: name} | (own if "anser.profile" in changed else changed)


def _without_values(error: SqlError) -> str:
    """The message of a data exception may quote a row, which must not get into a shared page."""
    quotes_rows = error.state.startswith("22") and error.state != SqlState.INVALID_PARAMETER_VALUE
    return error.state.name.lower().replace("_", " ") if quotes_rows else error.message
