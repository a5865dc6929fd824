"""The seconds that a command's unavoidable work takes on this machine."""

import functools
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from .timing import CORES, shell


def signatures(count: int) -> float:
    """RSA-4096 signatures on all cores, at OpenSSL's rate."""
    return count / signatures_per_second() / CORES


@functools.cache
def signatures_per_second() -> float:
    lines = shell("openssl speed -mr -seconds 1 rsa4096").splitlines()
    return float(next(line for line in lines if line.startswith("+F2")).split(":")[3])


def durable_files(count: int) -> float:
    """Writing files, syncing them all at once, renaming one, and syncing the folder."""
    samples = []
    with ThreadPoolExecutor(12) as pool:
        for _ in range(30):
            shell("rm -rf floor; mkdir floor; sync -f .")
            start = time.perf_counter()
            files = [os.open(f"floor/{number}", os.O_CREAT | os.O_WRONLY) for number in range(count)]
            for file in files:
                os.write(file, bytes(3000))
            list(pool.map(os.fsync, files))
            os.rename("floor/0", "floor/done")
            files.append(os.open("floor", os.O_RDONLY))
            os.fsync(files[-1])
            samples.append(time.perf_counter() - start)
            for file in files:
                os.close(file)
    return statistics.mean(samples)
