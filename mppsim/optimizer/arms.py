"""Finding keys in the arms of an OR, so that a join without keys need not try every pair."""

from collections.abc import Set

from mppsim.optimizer.rules.common.logic import arguments_of
from mppsim.optimizer.rules.extract_join_keys import as_key
from mppsim.plan.expressions import TRUE, Expression, columns_in, conjuncts, predicate
from mppsim.plan.functions import is_volatile
from mppsim.plan.nodes import JoinKey

Arms = tuple[tuple[JoinKey, ...], ...]

_MOST_ARMS = 16  # each has a hash table


def keys_of_arms(condition: Expression, right_ids: Set[int]) -> Arms:
    """Every pair that meets the condition agrees on the keys of some arm. Empty if unknown."""
    for part in [] if is_volatile(condition) else conjuncts(condition):
        arms = _arms(part)
        if 0 < len(arms) <= _MOST_ARMS:
            equalities = [_equalities(arm, right_ids) for arm in arms]
            keys = [
                found or _one_sided(arm, right_ids)
                for found, arm in zip(equalities, arms, strict=True)
            ]
            if any(equalities) and all(keys):
                return tuple(dict.fromkeys(keys))
    return ()


def _arms(condition: Expression) -> list[Expression]:
    if operands := arguments_of(condition, "in"):
        return [predicate("=", operands[0], value) for value in operands[1:]]
    return [arm for each in arguments_of(condition, "or") for arm in _arms(each) or [each]]


def _equalities(arm: Expression, right_ids: Set[int]) -> tuple[JoinKey, ...]:
    return tuple([key for part in conjuncts(arm) if (key := as_key(part, right_ids))])


def _one_sided(arm: Expression, right_ids: Set[int]) -> tuple[JoinKey, ...]:
    """A test of one input alone, such as `b.k IS NULL`, is a key that has to be true."""
    keys = []
    for part in conjuncts(arm):
        if (read := columns_in(part)) <= right_ids:
            keys.append(JoinKey(TRUE, part))
        elif read.isdisjoint(right_ids):
            keys.append(JoinKey(part, TRUE))
    return tuple(keys)
