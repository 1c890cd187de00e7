from loopcast.specs.kinds import KINDS
from loopcast.workflows.registry import JOB_KIND_MODULES, get_job_kind


def test_every_spec_has_a_registered_job_kind():
    assert JOB_KIND_MODULES.keys() == KINDS.keys()
    for name in KINDS:
        assert "{own}" in get_job_kind(name).next_query
