import json
import re

import pytest

# Of 90 million sales, one in a hundred is of a chosen item, and all cross the link to find out.
PLAN = """\
> Gather Motion 3:1  (slice1; segments: 3)  (cost=0.00..9.00 rows=900000 width=8) (actual time=1.0..TIME rows=900000 loops=1)
>   ->  Hash Join  (cost=0.00..8.00 rows=300000 width=8) (actual time=1.0..2.0 rows=300000 loops=1)
>         Hash Cond: (s.item_id = i.id)
>         ->  Redistribute Motion 3:3  (slice2; segments: 3)  (cost=0.00..5.00 rows=30000000 width=12) (actual time=1.0..2.0 rows=30000000 loops=1)
>               Hash Key: s.item_id
>               ->  Seq Scan on sale s  (cost=0.00..4.00 rows=30000000 width=12) (actual time=1.0..2.0 rows=30000000 loops=1)
>         ->  Hash  (cost=1.00..1.00 rows=1000 width=4) (actual time=1.0..1.0 rows=1000 loops=1)
>               ->  Seq Scan on item i  (cost=0.00..1.00 rows=1000 width=4) (actual time=1.0..1.0 rows=1000 loops=1)
>                     Filter: (brand = 'private'::text)
>                     Rows Removed by Filter: 99000
> Optimizer: GPORCA
> Execution Time: TIME ms
"""  # noqa: E501
CLUSTER = ("--set", "target.hosts=3", "--set", "target.link=rate 100mbit")


@pytest.fixture
def predict(command, tmp_path):
    def run(text, *words):
        (tmp_path / "my plan.txt").write_text(text)
        return command("predict", "my plan.txt", *CLUSTER, *words, cwd=tmp_path).stdout

    return run


def test_a_plan_gets_its_filter_its_settings_and_the_error_of_its_price(predict, tmp_path):
    text = predict(PLAN.replace("TIME", "1000.0"), "--against", "anser4", "--html", "page.html")
    assert re.search(r"\n  sale.item_id +item.id +star .* 90,000,000 +9\d\.?\d?% .* kB .* ms", text)
    assert text.endswith("SET anser.runtime_filter = on;\n")
    text = " ".join(text.split())
    assert "Advice: Use filters: with anser.strategy = anser4," in text
    assert re.search(r"on your server: 1 s\. .* an error of \+\d+%, which is beyond its", text)
    assert "mppsim calibrate 'my plan.txt'" in text
    assert "private" not in text + (tmp_path / "page.html").read_text()
    assert {path.name for path in tmp_path.iterdir()} == {"my plan.txt", "page.html"}


def test_a_prediction_reads_no_times_and_says_when_rows_are_estimates(predict):
    estimated = re.sub(r" \(actual.*|> +(Rows Removed|Execution).*\n", "", PLAN)
    text = "\n".join([PLAN.replace("TIME", "10.0"), PLAN.replace("TIME", "99000.0"), estimated])
    quick, slow, guessed = json.loads(predict(text, "--json"))
    assert [each["measured_ms"] for each in (quick, slow, guessed)] == [10, 99000, None]
    assert quick["variants"] == slow["variants"] and quick["predicted_ms"] == slow["predicted_ms"]
    assert quick["variants"][0]["predicted_ms"] == quick["predicted_ms"]
    assert ["estimates" in " ".join(each["notes"]) for each in (quick, guessed)] == [False, True]
