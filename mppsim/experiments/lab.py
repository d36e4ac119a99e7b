"""What the measuring parts of an experiment share: a session, the scope and the journals."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from mppsim.bench.harness.testbed import Testbed
from mppsim.bench.harness.trials import Assignments, Row, rotations
from mppsim.experiments.journal import Journal
from mppsim.experiments.scope import Scope

ANY_PAYLOAD = 2**30  # for anser_test_bench functions: the settings alone limit the size


class Lab:
    def __init__(self, testbed: Testbed, scope: Scope, directory: Path) -> None:
        self.testbed = testbed
        self.scope = scope
        self.session = testbed.session()
        self.directory = directory
        self._journals: dict[Path, Journal] = {}

    def journal(self, folder: str, name: str) -> Journal:
        path = self.directory / folder / f"{name}.csv"
        if path not in self._journals:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._journals[path] = Journal(path)
        return self._journals[path]

    def select(self, call: str, settings: Assignments) -> Row:
        """The row that one of the anser_test_bench functions returns."""
        self.session.use(settings)
        row: Row = self.session.sql(f"SELECT * FROM {call}").to_pylist()[0]
        return row

    def once(self, journal: Journal, case: str, measure: Callable[[], Iterable[Row]]) -> None:
        """For figures that do not vary from run to run."""
        if not journal.has(case):
            show_progress(f"Level 1, {journal.path.parent.name}: {journal.path.stem}, {case}")
            journal.add(case, measure())

    def repeat(
        self, journal: Journal, case: str, variants: Mapping[str, Callable[[], Row]]
    ) -> None:
        """A row for each run of each variant, in turns. The first turn is discarded."""

        def measure() -> Iterable[Row]:
            for run, names in enumerate(rotations(list(variants), self.scope.runs + 1)):
                rows = [{"variant": name, "run": run, **variants[name]()} for name in names]
                yield from rows if run else ()

        self.once(journal, case, measure)


def show_progress(step: str) -> None:
    print(step, flush=True)
