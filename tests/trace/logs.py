"""Builds logs in Cloudberry's CSV format, from times and messages."""

import json
from collections import defaultdict
from datetime import datetime, timedelta

from mppsim.trace.read import read_trace

SIZE = 1_048_592
START = datetime(2030, 5, 6, 7, 8, 9)


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


class Logs:
    """Set `session`, `command`, `sql` and `origin` (ms), then add lines."""

    def __init__(self, session=7, command=3, sql="SELECT 1", settings=None):
        self.session, self.command, self.sql, self.settings = session, command, sql, settings
        self.origin, self.pid = 0.0, 900
        self.skew, self.zones = defaultdict(float), defaultdict(lambda: "UTC")
        self.rows = defaultdict(list)

    def line(self, ms, segment, slice_, message):
        time = START + timedelta(milliseconds=self.origin + ms + self.skew[segment])
        fields = [""] * 30
        fields[:4] = (
            f"{time:%Y-%m-%d %H:%M:%S.%f} {self.zones[segment]}",
            '"ann"',
            '"shop"',
            f"p{self.pid + self.session * 1000 + segment * 10 + slice_}",
        )
        fields[4], fields[8] = "th-1", "0"
        fields[9:12] = f"con{self.session}", f"cmd{self.command}", f"seg{segment}"
        fields[12] = f"slice{slice_}" if slice_ else ""
        fields[16:19] = '"LOG"', '"00000"', quoted(message)
        fields[24:29] = quoted(self.sql), "0", "", '"anser.c"', "1"
        if self.settings is not None:
            fields[23] = quoted(f"mppsim settings: {json.dumps(self.settings)}")
        self.rows[segment].append((time, ",".join(fields) + "\n"))
        return self

    def coordinator(self, ms, message):
        return self.line(ms, -1, 0, f"anser: {message}")

    def producer(self, ms, segment, message):
        return self.line(ms, segment, 2, f"anser: {message}")

    def consumer(self, ms, segment, message):
        return self.line(ms, segment, 1, f"anser: seg{segment} {message}")

    def start(self, ms, segment, cond=0, parts=3, keys=200_000):
        text = f"producer init cond={cond} part={segment}/{parts} elems={keys} payload=99 state=ok"
        return self.producer(ms, segment, text)

    def publish(self, ms, segment, cond=0, parts=3, size=SIZE, encode=2):
        self.producer(ms - encode, segment, "producer child exhausted, publishing (state=ok)")
        text = f"cond={cond} type=B part={segment}/{parts} bytes={size} cancelled={int(not size)}"
        return self.producer(ms, segment, f"seg{segment} published {text} sent=1")

    def subscribe(self, ms, segment, cond=0):
        self.consumer(ms, segment, f"subscribed cond={cond}, waiting up to 1000 ms")
        text = f"QD subscribe cond={cond} from seg{segment} (channel still collecting)"
        return self.coordinator(ms + 0.1, text)

    def fold(self, ms, segment, count, cond=0, parts=3, size=SIZE):
        state = "cancelled" if not size else "complete" if count == parts else "collecting"
        text = f"(says part {segment} of {parts}) {count}/{parts} bytes={size} -> {state}"
        return self.coordinator(ms, f"QD bloom part cond={cond} from seg{segment} {text}")

    def push(self, ms, segment, cond=0, size=SIZE):
        text = f"cond={cond} type=B bytes={size} cancelled={int(not size)}"
        self.coordinator(ms, f"QD pushed {text}")
        return self.consumer(ms + 0.25, segment, f"received {text}")

    def pull(self, ms, segment, cond=0, size=SIZE, chunk=2**20):
        """As anser4 logs it: the first chunk and the last."""
        for at, start in enumerate(sorted({0, (size - 1) // chunk * chunk})):
            what = f"cond={cond} type=B"
            text = f"chunk=[{start},{min(start + chunk, size)}) of {size} cancelled=0"
            time = ms - 0.2 * (at == 0 and size > chunk)
            self.coordinator(time, f"QD pushed {what} to seg{segment} {text} chunk_size={chunk}")
            self.consumer(time + 0.25, segment, f"received {what} {text}")
        return self

    def delivered(self, cond=0, keys=200_000, size=SIZE, scan=3, pickup=6, newest=False):
        """By default: build 5 ms, pickup 18, delivery 1.75."""
        ready = scan + 2 + 3 * pickup
        for segment in range(3):
            self.start(0, segment, cond, keys=keys).publish(scan + 2, segment, cond, size=size)
            self.subscribe(scan + 2.5 + segment / 100, segment, cond)
            self.fold(scan + 2 + pickup * (segment + 1), segment, segment + 1, cond, size=size)
        self.coordinator(ready, f"QD delivering cond={cond} to 3 subscriber(s)")
        for segment in range(3):
            (self.pull if newest else self.push)(ready + 0.5 * (segment + 1), segment, cond, size)
        return self

    def timed_out(self):
        """seg1 starts, but never publishes."""
        for segment in range(3):
            self.start(0, segment).subscribe(6, segment)
            self.consumer(1006, segment, "gave up on cond=0 after 1000 ms (received 0 of 0 bytes)")
        return self.publish(5, 0).publish(5, 2).fold(11, 0, 1).fold(17, 2, 2)

    def text(self, segment):
        return "".join(row for _, row in sorted(self.rows[segment], key=lambda row: row[0]))

    def write(self, directory):
        for segment in self.rows:
            (directory / f"seg{segment}.csv").write_text(self.text(segment), "utf-8")
        return directory

    def read(self, directory):
        return exchanges(self.write(directory))


def exchanges(*paths):
    trace = read_trace(paths)
    return [trace.exchange(number) for number in trace.select()]
