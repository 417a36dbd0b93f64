"""A run's seed, threads and feedback, and the one way to use those threads."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TypeVar

from .blas import limit_this_thread, single_threaded_blas
from .errors import Cancelled, ScorpanError
from .feedback import LOGGED, Feedback

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Run:
    """No result may depend on `threads`; 0 means all cores."""

    seed: int = 0
    threads: int = 0
    feedback: Feedback = LOGGED

    def __post_init__(self) -> None:
        if not (isinstance(self.seed, Integral) and isinstance(self.threads, Integral)):
            raise ScorpanError("SEED and THREADS must be whole numbers.")
        if self.seed < 0:
            raise ScorpanError(f"SEED is {self.seed}; give 0 or more.")

    @property
    def workers(self) -> int:
        return self.threads if self.threads > 0 else _usable_cores()

    def part(self, start: float, end: float) -> "Run":
        return replace(self, feedback=self.feedback.part(start, end))

    def quiet(self) -> "Run":
        """For repeated work, whose messages were already given once."""
        feedback = replace(self.feedback.quiet(), on_progress=self.feedback.on_progress)
        return replace(self, feedback=feedback)

    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.workers, initializer=limit_this_thread)

    def stream(
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[Result, None, None]:
        """Yield `work(item)` in order, working at most two items per thread ahead."""
        with single_threaded_blas():
            if self.workers == 1:
                for item in items:
                    self.feedback.check()
                    yield work(item)
                return
            pool = self._pool()
            pending: deque[Future[Result]] = deque()
            try:
                for item in items:
                    self.feedback.check()
                    pending.append(pool.submit(work, item))
                    if len(pending) > 2 * self.workers:
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                pool.shutdown(cancel_futures=True)

    def map(self, work: Callable[[Item, "Run"], Result], items: Sequence[Item]) -> list[Result]:
        """Call `work(item, run)` for all items. Each gets a share of the threads and progress."""
        done = [0.0] * len(items)
        failed = threading.Event()
        share = max(1, self.workers // max(1, len(items)))

        def attempt(index: int) -> Result:
            def on_progress(fraction: float) -> None:
                done[index] = fraction
                self.feedback.on_progress(sum(done) / len(done))

            feedback = replace(
                self.feedback,
                on_progress=on_progress,
                is_cancelled=lambda: failed.is_set() or self.feedback.is_cancelled(),
            )
            try:
                feedback.check()
                result = work(items[index], replace(self, threads=share, feedback=feedback))
            except BaseException:
                failed.set()
                raise
            on_progress(1.0)
            return result

        with single_threaded_blas(), self._pool() as pool:
            try:
                futures = [pool.submit(attempt, index) for index in range(len(items))]
                errors = [error for future in futures if (error := future.exception())]
            except KeyboardInterrupt:
                failed.set()
                raise
        if errors:
            # One failure cancels the other items, so the cause is the error of another kind.
            raise min(errors, key=lambda error: isinstance(error, Cancelled))
        return [future.result() for future in futures]


def _usable_cores() -> int:
    # A batch system may give a job only some of a machine's cores.
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
