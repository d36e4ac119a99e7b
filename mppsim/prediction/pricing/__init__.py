"""Which priced steps an operator takes in one process.

`shared` has motions, filters and spilling. `rows` has the other operators of an executor that takes
a row at a time, as PostgreSQL's and Cloudberry's do, and `vectors` those of one like ours.
"""

from mppsim.prediction.pricing import rows, shared, vectors
from mppsim.prediction.pricing.shared import Load, Priced
from mppsim.prediction.work import MOTIONS, Kind


def price(load: Load) -> Priced:
    kind = load.operator.kind
    if kind in MOTIONS:
        priced = shared.motion(load)
    elif kind is Kind.PRODUCER:
        priced = shared.producer(load)
    elif kind is Kind.CONSUMER:
        priced = shared.consumer(load)
    else:
        priced = (rows if load.target.engine.executor == "rows" else vectors).price(load)
    if load.target.engine.executor == "rows":
        priced = shared.with_hand_over(priced, load)
    else:
        priced = vectors.with_batches(vectors.with_first_reads(priced, load), load)
    return shared.with_expressions(priced, load)
