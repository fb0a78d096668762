import threading

import pytest

from milrel.hardware.gpu_slots import Gpu, claim_memory
from milrel.hardware.prefetch import map_ahead

GB = 2**30
GPUS = [Gpu(0, "a", 8 * GB), Gpu(1, "b", 8 * GB)]


def test_jobs_spread_over_the_gpus_and_then_wait(tmp_path):
    claims = [claim_memory(GPUS, 3 * GB, tmp_path) for _ in range(4)]
    assert [claim.gpu.index for claim in claims] == [0, 1, 0, 1]
    assert {claim.memory_bytes for claim in claims} == {4 * GB}
    late = []
    waiter = threading.Thread(
        target=lambda: late.append(claim_memory(GPUS, 3 * GB, tmp_path, 0.01)), daemon=True
    )
    waiter.start()
    waiter.join(0.2)
    assert not late
    claims[1].release()
    waiter.join(30)
    assert late[0].gpu.index == 1


def test_a_job_larger_than_any_gpu_gets_a_whole_one(tmp_path):
    small = claim_memory(GPUS, 1, tmp_path)
    large = claim_memory(GPUS, 100 * GB, tmp_path)
    assert large.gpu != small.gpu and large.memory_bytes == 8 * GB


def test_working_ahead_keeps_order_and_is_bounded():
    started = []
    results = map_ahead(lambda n: started.append(n) or n * n, range(100), threads=3, ahead=4)
    assert next(results) == 0 and len(started) <= 5
    assert list(results) == [n * n for n in range(1, 100)]


def test_an_error_ahead_reaches_the_consumer():
    with pytest.raises(ZeroDivisionError):
        list(map_ahead(lambda n: 1 / n, [2, 1, 0, 3], threads=2, ahead=2))
