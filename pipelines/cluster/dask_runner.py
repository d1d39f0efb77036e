"""Beam's DaskRunner with a cheaper shuffle, longest-first scheduling, and detection of cancelled jobs."""

from typing import Any

from apache_beam.runners.dask import dask_runner
from apache_beam.runners.dask.overrides import _GroupByKeyOnly
from dask.base import annotate

from schemas.codes import RunError
from transforms.execution.beam_steps import COARSE_GROUP_LABEL

_PARTITIONS_PER_THREAD = 12


class _Result(dask_runner.DaskRunnerResult):
    def wait_until_finish(self, duration: Any = None) -> Any:
        """Raise RunError if a task was cancelled, which Beam reports as success."""
        state = super().wait_until_finish(duration)
        if any(future.status != "finished" for future in self.futures):
            raise RunError("The Dask scheduler was lost, or cancelled the job.")
        return state


class DaskRunner(dask_runner.DaskRunner):
    """Dask's shuffle needs a task per pair of partitions, but load balancing needs many partitions.

    Records are therefore grouped in `thread_count` partitions and repartitioned afterwards, except in stages
    that produce only a few groups.
    """

    thread_count = 2

    def run_pipeline(self, pipeline: Any, options: Any) -> Any:
        """Prioritize partitions in plan order, largest tasks first, so that the workers finish at the same time."""
        partition_count = _PARTITIONS_PER_THREAD

        def get_priority(key: Any) -> int:  # Local, so pickled by value: the scheduler cannot import this module.
            return -(key[-1] % partition_count) if isinstance(key[-1], int) else 0

        with annotate(priority=get_priority):
            result = super().run_pipeline(pipeline, options)
        return _Result(result.client, result.futures)

    def to_dask_bag_visitor(self, *settings: Any) -> Any:
        visitor = super().to_dask_bag_visitor(*settings)
        bags, translate = visitor.bags, visitor.visit_transform

        def visit_transform(node: Any) -> None:
            if not isinstance(node.transform, _GroupByKeyOnly):
                translate(node)
                return
            producer = node.inputs[0].producer
            bags[producer] = bags[producer].repartition(self.thread_count)
            translate(node)
            if f"/{COARSE_GROUP_LABEL}/" not in node.full_label:
                bags[node] = bags[node].repartition(self.thread_count * _PARTITIONS_PER_THREAD)

        visitor.visit_transform = visit_transform
        return visitor
