import loopcast
from loopcast.formats.sites import read_sites


def test_sites_are_pooled_across_files_and_naming_styles(write, notes, small_genome):
    locations = [write("chr1\t100\t200\nchr2\t10\t20\n"), write("1\t100\t200\n1\t500\t600\n")]
    sites = read_sites(locations, small_genome, notes)
    assert sites[["chrom", "summit"]].to_numpy().tolist() == [["chr1", 150], ["chr2", 15], ["chr1", 550]]
    assert dict(notes)["rows of --sites merged: an earlier file lists the same peak"] == 1


def test_jobs_keep_every_sites_file():
    pairs_job = loopcast.PairsJob(genome="g.fa", loops="l.bedpe", sites=["a.bed", "b.bed"])
    scan_job = loopcast.ScanJob(run="r", genome="g.fa", sites=["a.bed", "b.bed"])
    assert (
        pairs_job.get_input_locations()["sites"]
        == scan_job.get_input_locations()["sites"]
        == ["a.bed", "b.bed"]
    )
