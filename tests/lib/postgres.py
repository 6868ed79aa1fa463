# SPDX-License-Identifier: GPL-2.0
"""A PostgreSQL server on loopback, from the cluster that tests/path/cluster has made."""
import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

BIN = Path("programs/postgres-bin").resolve()
OPTIONS = "-c fsync=off -c jit=off -c autovacuum=off -c shared_buffers=16MB -k /tmp".split()


def psql(host, *commands):
    return [BIN / "psql", "-XAtq", "-h", host, "-U", "tester", "postgres",
            *(word for command in commands for word in ("-c", command))]


@contextmanager
def server(*wrapper):
    """Yield the process, once it takes connections. It must not be started by root."""
    subprocess.run("rm -rf data && tar -xf programs/cluster.tar", shell=True, check=True)
    with subprocess.Popen([*wrapper, BIN / "postgres", "-D", "data", *OPTIONS],
                          stderr=open("postgres.log", "w")) as process:
        try:
            while subprocess.run(psql("/tmp", "select 1"), capture_output=True).returncode:
                assert process.poll() is None, Path("postgres.log").read_text()
                time.sleep(0.5)
            yield process
        finally:
            os.kill(int(Path("data/postmaster.pid").read_text().split()[0]), signal.SIGQUIT)
