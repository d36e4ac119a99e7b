"""Move conditions towards the scans: `rule` through most nodes, `joins` through joins."""

from mppsim.optimizer.rules.push_filters.rule import push_filters

__all__ = ["push_filters"]
