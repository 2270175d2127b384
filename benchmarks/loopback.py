"""A real ``dask scheduler`` and its ``dask worker`` processes, on the loopback interface."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from distributed import Client

_PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
_PATIENCE = 120


class Loopback:
    """Use it with ``closing``. Each process logs to a file in ``folder``."""

    def __init__(self, folder):
        self._folder, self._processes, self.client = Path(folder), [], None

    def start(self, workers):
        record = self._folder / "scheduler.json"
        scheduler = self._run("scheduler", "--port", "0", "--scheduler-file", str(record))
        deadline = time.monotonic() + _PATIENCE
        while not (record.exists() and record.read_text().endswith("}")):
            if scheduler.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The scheduler did not start. See {self._folder}.")
            time.sleep(0.05)
        self.address = json.loads(record.read_text())["address"]
        self.client = Client(self.address, set_as_default=False, direct_to_workers=True)
        self.ensure_workers(workers)

    @property
    def workers(self):
        return [process for process in self._processes[1:] if process.poll() is None]

    def ensure_workers(self, count):
        """Start one-thread workers until there are ``count``."""
        for _ in range(count - len(self.workers)):
            options = ["--nthreads", "1", "--no-nanny", "--memory-limit", "0"]
            self._run("worker", self.address, *options, "--local-directory", str(self._folder))
        self.client.wait_for_workers(count, timeout=_PATIENCE)

    def kill_worker(self, number=0):
        process = self.workers[number]
        process.kill()
        process.wait()

    def _run(self, *arguments):
        # Idle, Dask's profiler and monitors would use a tenth of a core in each process.
        quiet = {
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
            "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
        }
        with (self._folder / f"{len(self._processes)}-{arguments[0]}.log").open("w") as log:
            command = [sys.executable, "-m", "dask", *arguments, *_PRIVATE]
            self._processes.append(
                subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | quiet)
            )
        return self._processes[-1]

    def close(self):
        try:
            if self.client is not None:
                self.client.close()
        finally:
            for process in self._processes:
                process.kill()
                process.wait()
