import pytest

import loopcast
from loopcast.api.demo import make_demo_jobs
from loopcast.workflows import cpu_speed


def test_slowdown_scales_only_the_estimated_time(simulated, tmp_path, monkeypatch):
    job = make_demo_jobs(simulated, store=str(tmp_path))[0]
    estimates = []
    for slowdown in (1, 3):
        monkeypatch.setattr(cpu_speed, "measure_slowdown", lambda slowdown=slowdown: slowdown)
        estimates.append(loopcast.dry_run(job).iloc[0].to_dict())
    reference, slow = estimates
    assert slow == reference | {"cpu_hours": pytest.approx(3 * reference["cpu_hours"])}
