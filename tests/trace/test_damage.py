"""Whatever lines a trace has lost or had garbled, every output is still made."""

import json
import random
import re

from mppsim.errors import SqlError
from mppsim.trace.forecast import forecaster
from mppsim.trace.read import read_trace
from mppsim.trace.replay import Replay
from mppsim.trace.scenario import Changes
from tests.trace.logs import Logs

NUMBER = re.compile(r"(?<=[=/g ])\d+(?=[ /\"])")


def damaged(rng):
    logs = rng.choice([Logs.delivered, Logs.timed_out])(Logs(settings=rng.choice([None, {}])))
    rows = [row for rows in logs.rows.values() for _, row in rows]
    rows = rng.sample(rows, rng.randrange(1, len(rows))) + rng.choices(rows, k=rng.randrange(3))
    for at in rng.choices(range(len(rows)), k=rng.randrange(4)):
        rows[at] = NUMBER.sub(lambda it: rng.choice([it[0], "0", "1", "-7", "9" * 12]), rows[at])
    text = "".join(rows).replace("type=B", rng.choice(["type=B", "type=F"]))
    return text[: rng.choice([None, rng.randrange(len(text))])]


def test_damaged_traces_are_explained_or_refused(tmp_path):
    path, rng, explained = tmp_path / "log.csv", random.Random(1), 0
    for _ in range(120):
        path.write_text(damaged(rng))
        try:
            trace = read_trace([path])
            if not len(trace):
                continue
            forecasts = forecaster(trace, Changes({}, segments=4))
            replay = Replay(trace, trace.select(), forecasts=forecasts)
        except SqlError:
            continue
        assert "Prediction" in replay.text()
        for text in ("".join(replay.json()), replay.perfetto()):
            assert json.loads(text) and not re.search("NaN|Infinity", text)
        assert '"build_ms": -' not in replay.html()
        explained += 1
    assert explained > 60
