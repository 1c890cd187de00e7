"""Every kind of job."""

from loopcast.specs.analyses import ProfileJob, ScanJob, TransferJob
from loopcast.specs.base import Job
from loopcast.specs.maps import MapJob
from loopcast.specs.training import LocusJob, PairsJob

KINDS: dict[str, type[Job]] = {
    job.kind: job for job in (LocusJob, PairsJob, MapJob, ScanJob, TransferJob, ProfileJob)
}
