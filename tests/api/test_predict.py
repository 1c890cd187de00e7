import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import loopcast
from loopcast.core.intervals import PAIR_COLUMNS, get_pair_side
from loopcast.core.notes import Notes
from loopcast.core.sequences import to_text
from loopcast.formats.genome import open_genome


def write_table(table, path, header=False):
    table.to_csv(path, sep="\t", index=False, header=header)
    return path


def read_region_texts(simulated, regions):
    return [to_text(codes) for codes in open_genome([simulated.genome], Notes()).read_sequences(regions)]


@pytest.fixture
def pairs(locus_run, simulated):
    return locus_run.table("samples", task=simulated.tasks[1]).sample(30, random_state=0, ignore_index=True)


@pytest.mark.parametrize("model", ["odh3-svm", "odh3-mtl"])
def test_bed_fasta_and_bedpe_in_either_order_give_one_score(locus_run, simulated, pairs, tmp_path, model):
    def predict(path, **options):
        return loopcast.predict(locus_run, path, genome=simulated.genome, model=model, **options)

    bed = predict(write_table(get_pair_side(pairs, 2), tmp_path / "a.bed"), task="1:202,001-204,000")
    assert bed["start"].tolist() == pairs["start2"].tolist()
    assert bed["probability"][pairs["label"] == 1].min() > bed["probability"][pairs["label"] == 0].max()
    (tmp_path / "a.fa").write_text(
        "".join(f">s\n{text.lower()}\n" for text in read_region_texts(simulated, get_pair_side(pairs, 2)))
    )
    for other in (
        predict(tmp_path / "a.fa", task=simulated.tasks[1]),
        predict(write_table(pairs[PAIR_COLUMNS], tmp_path / "a.bedpe")),
        predict(write_table(pairs[PAIR_COLUMNS[3:] + PAIR_COLUMNS[:3]], tmp_path / "b.bedpe")),
    ):
        np.testing.assert_allclose(other[["score", "probability"]], bed[["score", "probability"]], atol=1e-5)
        assert set(other["task"]) == {simulated.tasks[1]}


def test_only_a_multitask_model_scores_a_new_locus(locus_run, simulated, pairs, tmp_path):
    bare = pd.DataFrame({f"seq{n}": read_region_texts(simulated, get_pair_side(pairs, n)) for n in (1, 2)})
    path = write_table(bare, tmp_path / "bare.tsv", header=True)
    with_coordinates = loopcast.predict(
        locus_run,
        write_table(pairs[PAIR_COLUMNS], tmp_path / "a.bedpe"),
        genome=simulated.genome,
        model="odh3-mtl",
    )
    np.testing.assert_allclose(
        loopcast.predict(locus_run, path, model="odh3-mtl")["score"], with_coordinates["score"], atol=1e-5
    )
    with pytest.raises(loopcast.InputError, match="train a multitask model"):
        loopcast.predict(locus_run, path)
    scored = [
        loopcast.predict(locus_run, simulated.loops, genome=simulated.genome, model=m)
        for m in ("odh3-mtl", "odh3-svm")
    ]
    assert scored[0]["score"].notna().all()
    assert scored[1]["score"].isna().all()


def test_unscorable_row_keeps_its_position(locus_run, simulated, tmp_path):
    (tmp_path / "a.bed").write_text("chrUn\t0\t500\nchr1\t10\t12\n1\t0\t2000\n")
    notes = Notes()
    table = loopcast.predict(locus_run, tmp_path / "a.bed", genome=simulated.genome, task="all", notes=notes)
    assert table["chrom"].tolist() == ["chrUn", "chr1", "1"] * 3
    assert (
        table["score"].notna().tolist() == table["probability"].notna().tolist() == [False, False, True] * 3
    )
    assert ("rows not scored: a sequence is mostly N, or holds no whole k-mer", 3) in notes


def test_a_pair_model_ignores_the_order_of_anchors(pair_run, simulated, tmp_path):
    loops = pd.read_csv(simulated.loops, sep="\t", names=PAIR_COLUMNS)
    forward = loopcast.predict(pair_run, simulated.loops, genome=simulated.genome)
    swapped = loopcast.predict(
        pair_run,
        write_table(loops[PAIR_COLUMNS[3:] + PAIR_COLUMNS[:3]], tmp_path / "b.bedpe"),
        genome=simulated.genome,
    )
    assert forward["score"].equals(swapped["score"])
    assert swapped["start1"].equals(loops["start2"])
    assert forward["probability"].mean() > 0.9


def test_pair_scores_do_not_depend_on_the_batch_size(pair_run, simulated, tmp_path, monkeypatch):
    loops = pd.read_csv(simulated.loops, sep="\t", names=PAIR_COLUMNS).sample(frac=1, random_state=0)
    loops.iloc[5, [0, 3]] = "chrUn"
    loops.iloc[9, 3] = "chr2" if loops.iloc[9, 0] == "chr1" else "chr1"
    path = write_table(loops, tmp_path / "shuffled.bedpe")
    expected_notes, notes = Notes(), Notes()
    expected = loopcast.predict(pair_run, path, genome=simulated.genome, notes=expected_notes)
    monkeypatch.setattr("loopcast.api.predict._BATCH_ROW_COUNT", 1)
    pd.testing.assert_frame_equal(
        loopcast.predict(pair_run, path, genome=simulated.genome, notes=notes), expected
    )
    assert sorted(notes) == sorted(expected_notes)
    assert expected["score"].isna().sum() == 2


def test_errors_name_the_missing_input(locus_run, pair_run, simulated, tmp_path):
    (tmp_path / "bare.tsv").write_text(f"seq1\tseq2\n{'ACGT' * 9}\t{'GGCA' * 9}\n")
    for run, path, options, message in [
        (locus_run, simulated.fragments, {}, "--task"),
        (locus_run, simulated.fragments, {"task": "all"}, "--genome"),
        (locus_run, simulated.fragments, {"task": "chr1:1-5"}, "has no task"),
        (locus_run, simulated.peaks, {"model": "odh5-svm"}, "Choose from odh3-svm, odh3-mtl"),
        (pair_run, simulated.fragments, {}, "two at a time"),
        (pair_run, tmp_path / "bare.tsv", {}, "genome"),
    ]:
        with pytest.raises(loopcast.InputError, match=message):
            loopcast.predict(run, path, **options)


def test_a_run_copied_alone_under_another_name_still_predicts(locus_run, simulated, tmp_path):
    shutil.copytree(Path(locus_run.directory.url), tmp_path / "runs" / "copy")
    copy = loopcast.predict("copy", simulated.peaks, genome=simulated.genome, store=tmp_path)
    assert copy.equals(loopcast.predict(locus_run, simulated.peaks, genome=simulated.genome))
    assert loopcast.Store(tmp_path).query("select distinct run from summary")["run"].tolist() == ["copy"]


def test_a_genome_of_another_build_is_scored_with_a_note(locus_run, simulated, tmp_path):
    (tmp_path / "other.fa").write_text(">chr1\n" + "ACGGT" * 1000)
    (tmp_path / "a.bed").write_text("chr1\t0\t2000\n")
    for genome, noted in ((tmp_path / "other.fa", True), (simulated.genome, False)):
        notes = Notes()
        table = loopcast.predict(locus_run, tmp_path / "a.bed", genome=genome, task="all", notes=notes)
        assert table["score"].notna().all()
        assert ("is the build the same?" in notes.format_lines()) == noted


def test_pairs_outside_the_training_range_get_null_and_a_reason(pair_run, simulated, tmp_path):
    loop = pair_run.table("samples", PAIR_COLUMNS, label=1).head(1)
    far = loop.assign(start2=loop["start2"] + 900_000, end2=loop["end2"] + 900_000)
    pairs = pd.concat([loop.assign(chrom2="chr3"), loop, far, loop.assign(chrom1="chrUn", chrom2="chrUn")])
    table = loopcast.predict(pair_run, write_table(pairs, tmp_path / "a.bedpe"), genome=simulated.genome)
    assert table["probability"].notna().tolist() == table["reason"].isna().tolist() == [0, 1, 0, 0]
    assert "different chromosomes" in table["reason"][0]
    assert "longest training distance" in table["reason"][2]
    assert table["reason"][3] == "not on the genome"


def test_wide_anchor_is_scored_at_its_best_site(pair_run, simulated, tmp_path):
    loops = pair_run.table("samples", PAIR_COLUMNS, label=1).head(20)
    bins = loops.assign(start1=loops["start1"] - 1_500, end2=loops["end2"] + 1_500)
    exact, binned = (
        loopcast.predict(pair_run, write_table(table, tmp_path / "a.bedpe"), genome=simulated.genome)
        for table in (loops, bins)
    )
    assert binned["start1"].equals(bins["start1"])
    assert binned["probability"].min() > 0.9 * exact["probability"].min() > 0.5


@pytest.mark.parametrize("model", ["odh3-svm", "odh3-mtl"])
def test_task_does_not_hide_the_other_loci_of_a_bedpe(locus_run, simulated, model):
    options = {"genome": simulated.genome, "model": model}
    with_task = loopcast.predict(locus_run, simulated.peaks, task=simulated.tasks[0], **options)
    pd.testing.assert_frame_equal(with_task, loopcast.predict(locus_run, simulated.peaks, **options))


def test_names_and_other_columns_are_kept(locus_run, simulated, pairs, tmp_path):
    def predict(table, name, header):
        path = write_table(table, tmp_path / name, header)
        return loopcast.predict(locus_run, path, genome=simulated.genome, task=simulated.tasks[:2])

    named = predict(
        pairs[PAIR_COLUMNS][:2].assign(gene=["A", "007"], score=["x", "y"]), "a.bedpe", header=True
    )
    assert named[["gene", "score_input"]].to_numpy().tolist() == [["A", "x"], ["007", "y"]]
    bare = predict(pairs[PAIR_COLUMNS][:2].assign(name=["a", "b"], other=["x", "y"]), "b.bedpe", header=False)
    assert bare[["name", "column8"]].to_numpy().tolist() == [["a", "x"], ["b", "y"]]
    bed = predict(
        get_pair_side(pairs, 2)[:2].assign(name=["a", "b"], other=["x", "y"]), "a.bed", header=False
    )
    assert list(bed)[3:] == ["name", "task", "score", "probability", "reason", "column5"]
    assert bed["column5"].tolist() == ["x", "y", "x", "y"]
