import re

from mppsim.trace.diagnose import diagnose
from mppsim.trace.timeline import critical_path, lanes
from tests.trace.logs import Logs

CLOUDBERRY_SETTINGS = {"anser.runtime_filter", "anser.timeout_ms", "anser.max_info_size"}


def diagnosis(logs, directory):
    (exchange,) = logs.read(directory)
    text = "\n".join(diagnose(exchange))
    assert exchange.native or set(re.findall(r"anser\.\w+", text)) <= CLOUDBERRY_SETTINGS
    return exchange, text


def test_serial_pickup_is_the_largest_share(tmp_path):
    exchange, text = diagnosis(Logs().delivered(), tmp_path)
    path = [(phase.name, phase.ms) for phase in critical_path(exchange)]
    assert path == [("build", 3), ("publish", 2), ("pickup", 18), ("delivery", 1.75)]
    assert "largest share is the coordinator's serial pickup" in text and "6.0 ms apart" in text
    assert "for its keys" not in text


def test_a_wait_may_end_in_another_slice_of_the_same_process(tmp_path):
    logs = Logs().subscribe(1, 0)
    logs.pid -= 2  # so that slice 3 has the pid of slice 1
    (exchange,) = logs.line(9, 0, 3, "anser: seg0 gave up on cond=0 after 8 ms").read(tmp_path)
    ((process, (span,)),) = lanes(exchange).items()
    assert (str(process), span[:3]) == ("seg0", ("timeout", 0, 8))


def test_a_slow_scan_is_not_the_exchanges_fault(tmp_path):
    assert "The exchange is not the problem" in diagnosis(Logs().delivered(scan=900), tmp_path)[1]


def test_no_filter_setting_is_advised_while_the_scan_is_the_largest_share(tmp_path):
    _, text = diagnosis(Logs(settings={}).delivered(scan=20), tmp_path)
    assert "scan of the build side" in text and "anser." not in text


def test_a_late_consumer_is_not_the_exchanges_fault(tmp_path):
    logs = Logs().start(0, 0, parts=1).publish(5, 0, parts=1).fold(8, 0, 1, parts=1)
    exchange, text = diagnosis(logs.subscribe(500, 0).push(501, 0), tmp_path)
    assert max(critical_path(exchange), key=lambda phase: phase.ms).name == "idle"
    assert "The exchange is not the problem" in text


def test_a_segment_that_never_published(tmp_path):
    exchange, text = diagnosis(Logs().timed_out(), tmp_path)
    assert (exchange.outcome, exchange.missing_segments) == ("timed_out", [1])
    assert exchange.times == (5, 12, None, 1006)
    assert "seg1 never published" in text and "seg0, seg1 and seg2 gave up" in text


def test_a_segment_that_logged_nothing_is_missing_too(tmp_path):
    logs = Logs().fold(11, 0, 1).fold(17, 1, 2)
    exchange, text = diagnosis(logs, tmp_path)
    assert (exchange.outcome, exchange.missing_segments) == ("incomplete", [2])
    assert "that log is not here" in text


def test_a_late_part_needs_a_longer_timeout(tmp_path):
    exchange, text = diagnosis(Logs().timed_out().publish(1500, 1).fold(1506, 1, 3), tmp_path)
    assert (exchange.outcome, exchange.missing_segments) == ("timed_out", [])
    assert "Raise anser.timeout_ms above 1,500" in text and "seg1 published 1,495.0 ms" in text


def test_who_cancelled_and_why(tmp_path):
    logs = Logs().start(0, 0, parts=2).start(0, 1, parts=2).subscribe(1, 0)
    logs.producer(4, 1, "publishing a cancel: filter is 99.0% full, est. FPR 93.2% above the limit")
    logs.publish(5, 1, parts=2, size=0).fold(6, 1, 0, parts=2, size=0).push(7, 0, size=0)
    exchange, text = diagnosis(logs.publish(50, 0, parts=2).fold(60, 0, 0, size=0), tmp_path)
    assert (exchange.outcome, exchange.times.total_ms) == ("cancelled", 7.25)
    assert 'seg1 cancelled the filter: "publishing a cancel: filter is 99.0% full' in text
    assert "too full for its keys" in text


def test_the_coordinator_cancels_a_full_filter(tmp_path):
    logs = Logs().start(0, 0, parts=1).publish(5, 0, parts=1).subscribe(6, 0)
    logs.coordinator(8, "merged filter is 97.0% full, above the 95% limit; not worth delivering")
    _, text = diagnosis(logs.fold(8.1, 0, 1, parts=1, size=0).push(9, 0, size=0), tmp_path)
    assert "The coordinator cancelled the filter" in text and "97.0% of its bits" in text


def test_sizes_are_judged_against_all_segments_keys(tmp_path):
    assert "far too large" in diagnosis(Logs().delivered(keys=3000), tmp_path)[1]
    assert "too full" in diagnosis(Logs().delivered(keys=1_000_000), tmp_path)[1]


def test_our_own_logs_get_our_own_settings(tmp_path):
    _, text = diagnosis(Logs(settings={}).delivered(keys=3000), tmp_path)
    assert "anser.min_bytes" in text and "anser.profile" in text
