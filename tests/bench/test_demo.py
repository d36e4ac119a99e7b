import re


def test_demo_keeps_its_tables_and_trace(command, tmp_path):
    output = command("demo", "--keep", cwd=tmp_path).stdout
    output, predicted = output.split("predicted for cloudberry, 128 segments on 16 hosts")
    assert re.findall(r"(?m)^  (no filter|adaptive|anser4) +[\d.]+ m?s ", predicted) == [
        *("no filter", "adaptive", "anser4")
    ]
    assert "\nAdvice: " in predicted
    counts = re.findall(r"(?m)^ +(?:no filter|classic|adaptive) +([\d,]+) .* ms", output)
    assert len(counts) == 3 and len(set(counts)) == 1
    pruned = re.findall(r"(?m)bloom .* ([\d,]+)$", output)
    assert len(pruned) == 2 and all(int(rows.replace(",", "")) > 19_000_000 for rows in pruned)
    assert "mppsim shell -D mppsim-demo" in predicted
    logs = sorted(tmp_path.glob("mppsim-demo/*/log/*.csv"))
    assert command("replay", "--json", *logs).stdout.count('"delivered"') == 2
