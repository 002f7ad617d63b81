"""Where the chains' intervals run. They are pure functions, so the result is the same anywhere."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from importlib.metadata import version
from typing import Any

from mgm_bayes.errors import InputError


class LocalBackend:
    """Threads of this process. A handle is the value itself."""

    def __init__(self, executor: Executor) -> None:
        self.executor = executor

    def publish(self, value: Any) -> Any:
        """Return a handle that stands for `value` among the arguments of `run_tasks`."""
        return value

    def run_tasks(self, function: Callable, argument_lists: Iterable[tuple]) -> list:
        futures = [self.executor.submit(function, *arguments) for arguments in argument_lists]
        return [future.result() for future in futures]


class DaskBackend:
    """Nothing is pinned to a worker, and the scheduler can recompute every value.

    So workers may join, retire or die at any time, and an adaptive cluster may start with none.
    """

    def __init__(self, client: Any) -> None:
        self.client, self.version = client, version("mgm-bayes")
        for worker, result in client.run(version, "mgm-bayes", on_error="return").items():
            _validate_version(f"The worker {worker}", result, self.version)

    def publish(self, value: Any) -> Any:
        import dask

        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return self.client.submit(_Constant(value), pure=False)

    def run_tasks(self, function: Callable, argument_lists: Iterable[tuple]) -> list:
        futures = [
            self.client.submit(_Task(function, self.version), *arguments, pure=False)
            for arguments in argument_lists
        ]
        return self.client.gather(futures)


class _Constant:
    """A task with no arguments, which Dask would otherwise search for futures."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


class _Task:
    """Checks the version on a worker that joined later."""

    def __init__(self, function: Callable, expected_version: str) -> None:
        self.function, self.expected_version = function, expected_version

    def __call__(self, *arguments: Any) -> Any:
        _validate_version("A worker", version("mgm-bayes"), self.expected_version)
        return self.function(*arguments)


def _validate_version(subject: str, found: str | Exception, expected: str) -> None:
    if found != expected:
        description = f"version {found}" if isinstance(found, str) else "no version"
        raise InputError(
            f"{subject} has {description} of mgm-bayes, and this process has {expected}. "
            "Install the same on every worker."
        )
