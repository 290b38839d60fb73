"""Runs a graph of steps, each as soon as those it needs have finished."""

import contextvars
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from graphlib import TopologicalSorter
from queue import SimpleQueue

from devenv.engine import events, graph, interrupts, modes, scope
from devenv.engine.steps import Change, Record, Step, Together, Wait
from devenv.errors import DevenvError


def plan(steps: Sequence[Step]) -> Iterator[tuple[Step, Change]]:
    """What `run` would change."""
    by_name = {step.name: step for step in steps}
    for step in map(by_name.__getitem__, TopologicalSorter(graph.predecessors(steps)).static_order()):
        for item in step.work():
            if isinstance(item, Together):
                yield from ((step, change) for change in item.changes)
            elif isinstance(item, Change):
                yield step, item


def run(steps: Sequence[Step], listener: events.Listener) -> list[events.Finished]:
    """Run all steps. The first failure stops the others at their next checkpoint, and is raised."""
    return _Run(steps, listener).to_the_end()


class _Run:
    def __init__(self, steps: Sequence[Step], listener: events.Listener) -> None:
        self._steps = {step.name: step for step in steps}
        self._predecessors = graph.predecessors(steps)
        self._graph = TopologicalSorter(self._predecessors)
        self._listener = listener
        self._cancelled = threading.Event()
        self._began = time.monotonic()

    def to_the_end(self) -> list[events.Finished]:
        finished: list[events.Finished] = []
        # None stands for an interrupt. This kind of queue may be written to from a signal's handler.
        ended: SimpleQueue[Future[events.Finished] | None] = SimpleQueue()
        self._graph.prepare()
        self._listener(events.Planned({name: step.phase for name, step in self._steps.items()}))
        pool = ThreadPoolExecutor(len(self._steps) or 1, initializer=modes.take_usual_umask)
        with interrupts.deferred(partial(ended.put, None)), pool:
            try:
                while self._graph.is_active():
                    for name in self._graph.get_ready():
                        started = pool.submit(contextvars.copy_context().run, self._perform, self._steps[name])
                        started.add_done_callback(ended.put)
                    if (future := ended.get()) is None:
                        break
                    finished.append(future.result())
                    self._graph.done(finished[-1].step)
            finally:
                self._cancelled.set()
        return sorted(finished, key=lambda result: result.start)

    def _perform(self, step: Step) -> events.Finished:
        started = time.monotonic()
        limits = self._cancelled, started + step.timeout, scope.Watchdog(step.watch)
        scope.CURRENT.set(scope.Scope(step.name, self._listener, *limits))
        self._listener(events.Started(step.name))
        changed, failed = False, True
        try:
            for item in step.work():
                if isinstance(item, Record):
                    item.run()
                elif isinstance(item, Wait):
                    scope.checkpoint()
                    item.run()
                elif isinstance(item, Together):
                    changed |= any(scope.in_parallel(self._apply, item.changes, item.limit))
                else:
                    changed |= self._apply(item)
            failed = False
        except DevenvError as error:
            error.step = step.name
            raise
        except OSError as error:
            raise DevenvError(f"{step.name}: {error}") from error
        finally:
            times = started - self._began, time.monotonic() - started, scope.waiting().seconds
            result = events.Finished(step.name, changed, *times, self._predecessors[step.name], failed)
            self._listener(result)
        return result

    def _apply(self, change: Change) -> bool:
        scope.checkpoint()
        self._listener(events.Changed(scope.CURRENT.get().step, change.action, change.resource))
        change.apply()
        return True
