"""The rows of the graph benchmark: a social network whose degrees follow a power law.

`graph_queries/schema.sql` describes the tables. The same number of edges gives the same rows.
"""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

QUERIES = Path(__file__).with_name("graph_queries")
_SEED = 1
_EDGES_PER_PERSON, _FEWEST_PEOPLE = 10, 20
_COUNTRIES, _TOPICS = 30, 1000
# The person of rank r is drawn with weight r ** -0.7, which gives degrees the exponent
# 1 + 1 / 0.7 = 2.4. Most measured social networks have between 2 and 3.
_ZIPF_EXPONENT = 0.7


def write_tables(edges: int, directory: Path) -> None:
    """As TABLE.parquet."""
    random = np.random.default_rng(_SEED)
    people, posts = max(edges // _EDGES_PER_PERSON, _FEWEST_PEOPLE), edges // 2
    by_rank = random.permutation(people)

    def ranks(count: int, size: int) -> np.ndarray:
        weights = np.arange(1, count + 1) ** -_ZIPF_EXPONENT
        return random.choice(count, size, p=weights / weights.sum())

    pairs = np.empty(0, np.int64)
    while len(pairs) < edges:
        source, target = (by_rank[ranks(people, edges - len(pairs))] for _ in range(2))
        pairs = np.union1d(pairs, (source * people + target)[source != target])
    source, target = np.divmod(random.permutation(pairs), people)
    cents = pa.array(random.integers(1, 2000, posts, np.int32), mask=random.random(posts) < 0.7)
    tables = {
        "people": {
            "id": np.arange(people),
            "country": np.char.add("country ", ranks(_COUNTRIES, people).astype(str)),
            "age": random.integers(18, 80, people),
        },
        "follows": {
            "source": source,
            "target": target,
            "since": np.datetime64("2020-01-01") + random.integers(0, 5 * 365, edges),
            "messages": random.geometric(0.1, edges),
        },
        "posts": {
            "id": np.arange(posts),
            "author": by_rank[ranks(people, posts)],
            "topic": ranks(_TOPICS, posts),
            "words": random.geometric(0.02, posts),
            "tips": pc.multiply(cents, pa.scalar(Decimal("0.01"))),
        },
    }
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), directory / f"{name}.parquet")
