"""PostgreSQL's JDBC driver: Jdbc.java prints what it gets from a cluster and from PostgreSQL."""

import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlencode

import pytest
from psycopg.conninfo import conninfo_to_dict

DRIVER = Path("/usr/share/java/postgresql.jar")
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-Duser.timezone=GMT+02:00"]
PROGRAM = Path(__file__).parent / "Jdbc.java"
TOPICS = re.findall(r'(?:rows\(|run\(|transaction\(c, )"([^"]+)"', PROGRAM.read_text())
# Of these, each server has some that the other lacks.
OWN_LISTS = {"getCatalogs": "[mppsim]", "getSchemas": "[shop, null]", "getTypeInfo": "[_uuid, "}


def jdbc_url(dsn):
    parts = conninfo_to_dict(dsn)
    options = {
        "user": parts["user"],
        "password": parts.get("password", ""),
        "currentSchema": "shop",
    }
    return "jdbc:postgresql://{host}:{port}/{dbname}?".format(**parts) + urlencode(options)


@pytest.fixture(scope="module")
def printed(dsns):
    """By topic, our lines and PostgreSQL's."""
    if not (DRIVER.exists() and shutil.which("javac")):
        pytest.skip("a JDK or libpostgresql-jdbc-java is not installed")
    words = [*JAVA, "-cp", DRIVER, PROGRAM, *map(jdbc_url, dsns)]
    output = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout
    lines = defaultdict(lambda: ([], []))
    for database, topic, line in (each.split("\t", 2) for each in output.splitlines()):
        if topic == "getIndexInfo":  # no index is built here, so none has rows or pages
            line = re.sub(r"-?\d+\.0, \d+, ", "", line)
        lines[topic][int(database)].append(line.replace("postgres", "mppsim"))
    return lines


@pytest.mark.parametrize("topic", [topic for topic in TOPICS if topic not in OWN_LISTS])
def test_gets_what_it_gets_from_postgres(printed, topic):
    ours, theirs = printed[topic]
    assert ours == theirs and ours and "FAILED" not in str(ours)


@pytest.mark.parametrize("topic", OWN_LISTS)
def test_lists_agree_where_they_overlap(printed, topic):
    ours, theirs = ({line.partition(",")[0]: line for line in lines} for lines in printed[topic])
    assert all(ours[name] == theirs[name] for name in ours.keys() & theirs.keys())
    assert any(line.startswith(OWN_LISTS[topic]) for line in ours.values())
