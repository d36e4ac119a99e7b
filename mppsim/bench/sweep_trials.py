"""Measuring one query under every combination of a sweep.

All run in one session, so that they see the temporary tables and the settings of the set-up.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from mppsim.bench.answers import disagreement
from mppsim.bench.sweep_grid import Combination, label
from mppsim.bench.testbed import Assignments, Testbed, apply_settings
from mppsim.bench.timing import Contender, Timing, race
from mppsim.errors import SqlError
from mppsim.settings import PROFILES

_PROFILE = "anser.profile"
_COSTS = "TABLE mppsim_last_statement"


@dataclass
class Trial:
    """One query under one combination. The fields from `plan` on come from untimed runs."""

    combination: Combination
    timing: Timing
    difference: str = ""  # between its rows and the baseline's
    plan: list[str] = field(default_factory=list)
    filters: list[dict[str, Any]] = field(default_factory=list)  # rows of anser_last_query
    peak_bytes: int | None = None
    audit: dict[str, int] = field(default_factory=dict)  # the sums of anser_last_audit

    @property
    def false_positive_rate(self) -> float | None:
        """Of the rows that an exact filter would have rejected, the share that passed."""
        strangers = self.audit.get("false_positives", 0) + self.audit.get("rows_pruned", 0)
        return self.audit["false_positives"] / strangers if strangers else None


class Trials:
    def __init__(self, testbed: Testbed, combinations: Sequence[Combination]) -> None:
        """Raises SqlError if a setting or a value is bad."""
        self._testbed = testbed
        self._combinations = combinations
        self.connection = testbed.connect({})
        for combination in combinations:
            with self._restoring(self._settings(combination)):
                apply_settings(self.connection, self._settings(combination))

    def run(self, sql: str) -> list[Trial]:
        with self._restoring(self._settings(self._combinations[0])):
            contenders = [self._contender(combination) for combination in self._combinations]
            earlier = self.connection.sql(_COSTS)
            timings = race(contenders, sql, self._testbed.setup.runs)
            is_counted = self.connection.sql(_COSTS) != earlier  # only if it reads a user's table
            trials = list(map(Trial, self._combinations, timings))
            ran = [trial for trial in trials if not trial.timing.failure]
            for trial in ran:
                expected = ran[0].timing.answers[0]
                faults = (disagreement(sql, answer, expected) for answer in trial.timing.answers)
                trial.difference = next(filter(None, faults), "")
                self._explain(trial, sql)
                if is_counted:
                    self._inspect(trial, sql)
                else:
                    trial.timing.counters.clear()
        for timing in timings:
            timing.answers.clear()
        return trials

    def _settings(self, combination: Combination) -> Assignments:
        """A profile goes first, since it would undo the others."""
        fixed = {name.lower(): value for name, value in self._testbed.setup.settings.items()}
        return dict(sorted((fixed | combination).items(), key=lambda item: item[0] != _PROFILE))

    def _contender(self, combination: Combination) -> Contender:
        plain = self._testbed.contender(label(combination), self.connection)

        def before_run() -> None:
            apply_settings(self.connection, self._settings(combination))
            plain.before_run()

        return replace(plain, before_run=before_run)

    def _explain(self, trial: Trial, sql: str) -> None:
        trial.timing.contender.before_run()
        trial.plan = self.connection.sql(f"EXPLAIN (COSTS OFF) {sql}")[0].to_pylist()

    def _inspect(self, trial: Trial, sql: str) -> None:
        """These runs are slower, so a statement_timeout may stop them. The times still stand."""
        with suppress(SqlError):
            self._run_with("track_memory", sql)
            trial.peak_bytes = self.connection.sql(_COSTS)["peak_bytes"][0].as_py()
            trial.filters = self.connection.sql("TABLE anser_last_query").to_pylist()
            if trial.filters:  # in a run of its own, because the audit takes memory
                self._run_with("anser.audit", sql)
                rows = self.connection.sql("TABLE anser_last_audit").to_pylist()
                names = ("rows_pruned", "false_positives", "rows_unchecked")
                trial.audit = {name: sum(row[name] for row in rows) for name in names}

    def _run_with(self, switch: str, sql: str) -> None:
        with self._restoring({switch: "on"}):
            apply_settings(self.connection, {switch: "on"})
            self.connection.sql(sql)

    @contextmanager
    def _restoring(self, settings: Assignments) -> Iterator[None]:
        """Afterwards these settings have the values that they had before."""
        names = [*settings, *(PROFILES["adaptive"] if _PROFILE in settings else ())]
        show = "SELECT current_setting($1)"
        before = {name: self.connection.sql(show, [name])[0][0].as_py() for name in names}
        try:
            yield
        finally:
            with suppress(SqlError):  # a session that is lost or aborted says so at its next use
                apply_settings(self.connection, before)
