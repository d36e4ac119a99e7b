"""Contenders that share one connection, and differ only in their settings.

None has luckier threads or memory than another, and all see the same temporary tables.
"""

import csv
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from mppsim.bench.harness.predictions import predict
from mppsim.bench.harness.server import Server
from mppsim.bench.harness.trials import Assignments, Contender, Row, Trial
from mppsim.cluster.connection import Connection
from mppsim.cluster.driver import quote_name, quote_text
from mppsim.errors import SqlError
from mppsim.plan.stand_ins import CAVEAT
from mppsim.prediction.result import Prediction
from mppsim.settings import STRATEGIES, Settings, presets_first

NO_FILTER, FILTERS_OFF = "no filter", {"anser.runtime_filter": "off"}
_PRESETS = {"anser.strategy", "anser.profile"}
_AUDITED = ("rows_pruned", "false_positives", "rows_unchecked")


class Session:
    def __init__(self, server: Server, connection: Connection, common: Assignments) -> None:
        """`common`: the settings of every contender, which it may override."""
        self.sql = connection.sql
        self._server, self._connection, self._common = server, connection, common
        self._in_use: Assignments = {}
        self._displaced: Assignments = {}  # the values that `_in_use` took the place of
        self._earlier_costs: list[Row] = []

    def contenders(
        self, variants: Mapping[str, Assignments], adds_reference: bool = False
    ) -> list[Contender]:
        """Raises SqlError if a setting is bad. The reference is the first with filters off."""
        found = [self.contender(name, settings) for name, settings in variants.items()]
        if adds_reference and self._server.is_mppsim and all(map(_has_filters, variants.values())):
            unfiltered = self.contender(NO_FILTER, {**found[0].settings, **FILTERS_OFF})
            found.append(replace(unfiltered, is_reference=True))
        return found

    def contender(self, name: str, settings: Assignments) -> Contender:
        self._server.check_settings(self._connection, settings)
        self._before_run(settings)
        contender = Contender(
            name, self.sql, partial(self._before_run, settings), settings=settings
        )
        if self._server.is_mppsim:
            return replace(
                contender, after_run=self._after_run, predict=partial(self.predict, settings)
            )
        return replace(contender, hides_filters=True)

    def use(self, settings: Assignments) -> None:
        """Undo the settings of the last call, and apply these."""
        wanted = {name.lower(): value for name, value in settings.items()}
        if wanted == self._in_use:
            return
        apply_settings(self._connection, self._displaced)
        self._in_use = self._displaced = {}
        if names := [*wanted, *(STRATEGIES["adaptive"] if _PRESETS & wanted.keys() else ())]:
            calls = ", ".join(f"current_setting({quote_text(name)})" for name in names)
            values = [column[0].as_py() for column in self.sql(f"SELECT {calls}").columns]
            apply_settings(self._connection, wanted)
            self._in_use, self._displaced = wanted, dict(zip(names, values, strict=True))

    @contextmanager
    def switched_on(self, name: str) -> Iterator[None]:
        """Meanwhile, every contender runs with this setting on."""
        common, self._common = self._common, {**self._common, name: "on"}
        try:
            yield
        finally:
            self._common = common

    def inspect(self, trial: Trial, sql: str) -> None:
        """Add the plan, the memory and the false positives, from runs that are not timed."""
        trial.contender.before_run()
        trial.plan = self.sql(f"EXPLAIN (COSTS OFF) {sql}")[0].to_pylist()
        trial.stand_ins = next((each for each in self._connection.notices if CAVEAT in each), "")
        untimed = Trial(trial.contender)  # slower, so it may time out; the times still stand
        with self.switched_on("track_memory"):
            untimed.run_once(sql)
        if untimed.runs and untimed.runs[0].costs:
            trial.inspected["peak_bytes"] = untimed.runs[0].costs["peak_bytes"]
        if untimed.filters:  # in a run of its own, because the audit takes memory
            with self.switched_on("anser.audit"):
                untimed.run_once(sql)
            if not untimed.failure:
                rows = self.sql("TABLE anser_last_audit").to_pylist()
                trial.inspected |= {name: sum(row[name] for row in rows) for name in _AUDITED}

    def predict(self, settings: Assignments, sql: str, may_run: bool = True) -> Prediction | None:
        self.use({**self._common, **settings})
        return predict(self._connection, sql, may_run)

    def _before_run(self, settings: Assignments) -> None:
        self.use({**self._common, **settings})
        if self._server.is_mppsim:
            self._earlier_costs = self.sql("TABLE mppsim_last_statement").to_pylist()

    def _after_run(self) -> tuple[Row, Sequence[Row]]:
        costs = self.sql("TABLE mppsim_last_statement").to_pylist()
        if costs == self._earlier_costs:  # the views skip a query that reads no user's table
            return {}, ()
        return costs[0], self.sql(
            "SELECT * FROM anser_last_query ORDER BY cond, target"
        ).to_pylist()


def _has_filters(settings: Assignments) -> bool:
    switches = Settings()
    for name in presets_first(settings):
        with suppress(SqlError):  # a plug-in's value, which only the cluster knows
            switches = switches.set(name, settings[name])
    return switches.anser_enable and switches.anser_runtime_filter


def apply_settings(connection: Connection, settings: Assignments) -> None:
    if names := presets_first(settings):
        connection.sql("; ".join(_set_statement(name, settings[name]) for name in names))


def _set_statement(name: str, value: str) -> str:
    # As one string, a search path that SHOW gave would become the name of a single schema.
    is_list = value and name.lower() == "search_path"
    items = next(csv.reader([value], skipinitialspace=True)) if is_list else [value]
    return f"SET {'.'.join(map(quote_name, name.split('.')))} = {', '.join(map(quote_text, items))}"
