"""A give-up rule: stop once a producer has ten times its share of the estimated keys."""

from mppsim.plugins import Rule


class Overrun(Rule):
    name = "overrun"

    def give_up(self, progress):
        share = progress.estimated_keys / progress.producers
        return progress.stage == "during" and progress.keys > 10 * share
