"""The four tasks, in the order that the source suggests."""

from mppsim.experiments.tasks import abandon, fold, framing, sizing

TASKS = {task.name: task for task in (sizing.TASK, abandon.TASK, framing.TASK, fold.TASK)}
