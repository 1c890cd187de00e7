import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import loopcast
from loopcast.core.notes import Notes
from loopcast.core.regions import parse_region
from loopcast.core.sequences import to_text
from loopcast.formats.genome import open_genome
from support.serving import start_server
from support.web import PLANTED_WORD, format_pairs_table, make_dna, train_on_pairs

PAIRS = [(make_dna(200, [n, 7]), make_dna(180, [n, 8]) + PLANTED_WORD * (n % 2)) for n in range(6)]
VALID_SEQUENCE = PAIRS[0][0]
REGIONS = [("chr1:100001-101000", "chr1:130001-131000"), ("chr1:300001-301000", "chr1:270001-271000")]
COLUMNS = ["score", "probability"]


def post_pairs(client, run, pairs, path="/api/predict", **selection):
    rows = [{"seq1": first, "seq2": second} for first, second in pairs]
    return client.post(path, json={"run": run, "pairs": rows, **selection})


def read_scores(response):
    assert response.status_code == 200, response.text
    return pd.DataFrame(response.json()["results"])[COLUMNS].to_numpy()


def post_upload(client, run, content, name="input.txt", **selection):
    return client.post("/api/upload", files={"file": (name, content)}, data={"run": run, **selection})


def read_response_table(response):
    assert response.status_code == 200, response.text
    return pd.read_csv(io.StringIO(response.text), sep="\t")


def format_bed(rows):
    return "".join("\t".join(str(v) for text in row for v in parse_region(text)) + "\n" for row in rows)


@pytest.fixture
def get_expected_scores(store_path, simulated, tmp_path):
    """What `loopcast predict` gives for a file's text, as a value to compare with."""

    def predict(run, text, **selection):
        (tmp_path / "input").write_text(text)
        table = loopcast.predict(
            run, tmp_path / "input", store=store_path, genome=simulated.genome, **selection
        )
        assert table["score"].nunique() == len(table)
        return pytest.approx(table[COLUMNS].to_numpy(), abs=1e-5)

    return predict


@pytest.mark.parametrize("model", [None, "odh3-svm"])
def test_pair_scores_match_predict(client, get_expected_scores, model):
    expected = get_expected_scores("bare", format_pairs_table(PAIRS), model=model)
    assert read_scores(post_pairs(client, "bare", PAIRS, model=model)) == expected
    assert (
        np.vstack([read_scores(post_pairs(client, "bare", [pair], model=model)) for pair in PAIRS])
        == expected
    )
    assert (
        read_response_table(post_upload(client, "bare", format_pairs_table(PAIRS), model=model))[
            COLUMNS
        ].to_numpy()
        == expected
    )


def test_fasta_and_numbered_text_are_accepted(client):
    first, second = PAIRS[0]
    fasta = f">chr1:1-200 a header\r\n{first[:70].lower()}\r\n{first[70:]}\r\n"
    numbered = "".join(
        f"{offset + 1:>9} {second[offset : offset + 10]}\n" for offset in range(0, len(second), 10)
    )
    assert (
        read_scores(post_pairs(client, "bare", [(fasta, numbered)]))
        == read_scores(post_pairs(client, "bare", PAIRS[:1]))
    ).all()


@pytest.mark.parametrize("model", ["odh3-svm", "odh3-mtl"])
def test_partner_score_is_equal_in_every_input_form(client, get_expected_scores, simulated, model):
    genome = open_genome([simulated.genome], Notes())
    task = simulated.tasks[1]
    regions = [second for _, second in REGIONS]
    locus, *partners = (to_text(genome.fetch(*parse_region(text))) for text in [task, *regions])
    expected = get_expected_scores("demo", format_bed([region] for region in regions), task=task, model=model)
    for locus_text, partner_texts in ((locus, partners), (task, regions)):
        for pairs in ([(None, text) for text in partner_texts], [(text, "") for text in partner_texts]):
            assert read_scores(post_pairs(client, "demo", pairs, model=model, task=task)) == expected
        assert (
            read_scores(
                post_pairs(client, "demo", [(locus_text, text) for text in partner_texts], model=model)
            )
            == expected
        )


def test_only_multitask_model_accepts_new_locus(client, get_expected_scores):
    expected = get_expected_scores("demo", format_pairs_table(PAIRS), model="odh3-mtl")
    assert read_scores(post_pairs(client, "demo", PAIRS, model="odh3-mtl")) == expected
    for pairs in (PAIRS, REGIONS):
        assert post_pairs(client, "demo", pairs, model="odh3-svm").json()["field"] == "seq1"
    assert post_pairs(client, "demo", [(None, VALID_SEQUENCE)]).json()["field"] == "task"


def test_region_scores_match_predict(client, get_expected_scores):
    loop = client.get("/api/example", params={"run": "demo-pairs"}).json()
    pairs = [REGIONS[0], (loop["seq2"], loop["seq1"])]
    expected = get_expected_scores("demo-pairs", format_bed(pairs))
    assert read_scores(post_pairs(client, "demo-pairs", pairs)) == expected
    assert (
        read_response_table(post_upload(client, "demo-pairs", format_bed(pairs)))[COLUMNS].to_numpy()
        == expected
    )


@pytest.mark.parametrize(
    ("run", "pair", "field", "expected_message"),
    [
        ("bare", (VALID_SEQUENCE, "MKTAYIAKQRQISFVKSHFSRQ"), "seq2", "protein"),
        ("bare", (" \n", VALID_SEQUENCE), "seq1", "empty"),
        ("bare", (VALID_SEQUENCE, None), "seq2", "empty"),
        ("bare", (VALID_SEQUENCE, "ACG"), "seq2", "too short for kmer4-ridge"),
        ("bare", ("N" * 50 + "ACGTACGT", VALID_SEQUENCE), "seq1", "are N"),
        ("bare", (VALID_SEQUENCE, "chr1:1-200"), "seq2", "beside a sequence"),
        ("demo-pairs", (VALID_SEQUENCE, VALID_SEQUENCE), "seq1", "takes regions"),
        ("demo-pairs", ("chr1:1-200", "chrZ:1-200"), "seq2", "no 'chrZ'"),
        ("demo-pairs", ("chr1:900Mb-901Mb", "chr1:1-200"), "seq1", "beyond the end"),
    ],
)
def test_error_names_pair_and_field(client, run, pair, field, expected_message):
    response = post_pairs(client, run, [PAIRS[0] if run == "bare" else REGIONS[0], pair])
    assert (response.status_code, response.json()["field"], response.json()["pair"]) == (400, field, 1)
    assert expected_message in response.json()["detail"]


def test_error_names_original_field_of_reordered_regions(client):
    assert post_pairs(client, "bare", [("chr1:5001-5200", "chr1:101-102")]).json()["field"] == "seq2"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("run", name) for name in ("absent", "broken", "..", "x" * 5000, "\ud800")),
        *(("model", name) for name in ("absent", "control-gc")),
        ("task", "chr1:1-2"),
        ("pairs", []),
        ("modle", "odh3-svm"),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_invalid_selection_is_reported_without_paths(client, store_path, field, value):
    body = json.dumps(
        {"run": "bare", "pairs": [{"seq1": VALID_SEQUENCE, "seq2": VALID_SEQUENCE}], field: value}
    )
    response = client.post("/api/predict", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code in (400, 422)
    assert response.json()["field"] == field
    assert store_path.name not in response.text


def test_unusual_lengths_and_other_genome_are_noted(client, store_path, simulated, tmp_path):
    assert (
        post_pairs(client, "bare", PAIRS).json()["notes"]
        == post_pairs(client, "demo-pairs", REGIONS).json()["notes"]
        == []
    )
    (note,) = post_pairs(client, "bare", [(VALID_SEQUENCE, VALID_SEQUENCE[:20])]).json()["notes"]
    assert "under half" in note["reason"]
    (tmp_path / "other.fa").write_text(f">chr1\n{make_dna(400_000, 0)}\n>chr2\n{make_dna(400_000, 1)}\n")
    with start_server(store_path, genome=[str(tmp_path / "other.fa")]) as other_client:
        (note,) = post_pairs(other_client, "demo-pairs", REGIONS).json()["notes"]
        upload_response = post_upload(other_client, "demo-pairs", format_bed(REGIONS))
    assert note in json.loads(upload_response.headers["Loopcast-Notes"])
    assert "another genome" in note["reason"]


def test_examples_are_positive_samples(client, pair_run):
    for number in range(3):
        example = client.get("/api/example", params={"run": "bare", "number": number}).json()
        assert PLANTED_WORD in example["seq1"] and PLANTED_WORD in example["seq2"]
    example = client.get("/api/example", params={"run": "demo-pairs"}).json()
    start1, start2 = (parse_region(text).start for text in example.values())
    assert pair_run.table("samples", start1=start1, start2=start2)["label"].tolist() == [1]


def test_model_card_has_run_verdicts(client, locus_run, simulated):
    selection = {"model": "odh3-mtl", "task": simulated.tasks[2]}
    card = client.get("/api/model", params={"run": "demo", **selection}).json()
    assert card["verdicts"][0]["auc"] == locus_run.table("verdicts", model="odh3-mtl")["auc"].item()
    assert card["task_verdicts"][0]["auc"] == locus_run.table("summary", **selection)["auc"].item()
    assert not card["needs_genome"] and not card["scan_probability"]


@pytest.mark.parametrize(("model", "exact"), [("kmer4-ridge", False), ("odh3-svm", True)])
def test_logos_find_the_planted_word(client, model, exact):
    text = VALID_SEQUENCE[:50] + PLANTED_WORD * 2 + VALID_SEQUENCE[78:]
    sides = post_pairs(client, "bare", [(text, text)], "/api/explain", model=model).json()
    assert [(side["side"], side["sequence"], side["exact"]) for side in sides] == [
        (n, text, exact) for n in (1, 2)
    ]
    assert all(50 <= np.argmax(side["attributions"]) < 78 for side in sides)
    assert (
        "up to"
        in post_pairs(client, "bare", [(text, text * 600)], "/api/explain", model=model).json()["detail"]
    )


def test_missing_genome_is_reported(limited_client):
    assert limited_client.get("/api/model", params={"run": "demo-pairs"}).json()["needs_genome"]
    for response in (
        post_pairs(limited_client, "demo-pairs", REGIONS),
        post_upload(limited_client, "demo-pairs", format_bed(REGIONS)),
    ):
        assert "serve --genome" in response.json()["detail"]


def test_replaced_run_is_reloaded(tmp_path):
    with start_server(tmp_path) as client:
        for positive in (1, 0):
            train_on_pairs(tmp_path, "again", ["kmer4-ridge"], positive)
            ((_, probability),) = read_scores(
                post_pairs(
                    client, "again", [(VALID_SEQUENCE + PLANTED_WORD * 2, VALID_SEQUENCE + PLANTED_WORD * 2)]
                )
            )
            assert round(probability) == positive


def test_concurrent_requests_succeed_during_upload(client):
    requests = [(PAIRS[n % 6], ["kmer4-ridge", "odh3-svm"][n % 4 == 0]) for n in range(40)]
    large_table = format_pairs_table(PAIRS * 5_000)

    def request_scores(pair, model):
        return read_scores(post_pairs(client, "bare", [pair], model=model)).tolist()

    with ThreadPoolExecutor(21) as pool:
        upload_future = pool.submit(post_upload, client, "bare", large_table)
        rounds = [list(pool.map(request_scores, *zip(*requests, strict=True)))]
        while not upload_future.done():
            rounds.append(list(pool.map(request_scores, *zip(*requests, strict=True))))
    assert np.allclose(rounds, [request_scores(*request) for request in requests], atol=1e-5)
    assert read_response_table(upload_future.result())["score"].count() == 30_000


def test_upload_keeps_every_row_and_escapes_formulas(client, simulated):
    fasta = f">=1+1\n{VALID_SEQUENCE}\n>unknown\nNNNNNNNN\n>@SUM(1)\n{VALID_SEQUENCE}\n"
    response = post_upload(client, "demo", gzip.compress(fasta.encode()), task=simulated.tasks[0])
    table = read_response_table(response)
    assert table["name"].tolist() == ["'=1+1", "unknown", "'@SUM(1)"]
    assert table["score"].isna().tolist() == [False, True, False]
    assert any("not scored" in note["reason"] for note in json.loads(response.headers["Loopcast-Notes"]))


def test_upload_error_uses_client_file_name(client):
    problem = post_upload(
        client, "bare", format_pairs_table([*PAIRS, (VALID_SEQUENCE, "PEPTIDE")]), "my *::pairs.tsv"
    ).json()
    assert problem["field"] == "file"
    assert problem["detail"].startswith("my *::pairs.tsv:8:")


def test_requests_over_limits_are_rejected(limited_client, store_path, simulated):
    assert "limit is 3" in post_pairs(limited_client, "bare", PAIRS).json()["detail"]
    assert post_pairs(limited_client, "bare", [(VALID_SEQUENCE, "A" * 200_000)]).status_code == 413
    assert post_upload(limited_client, "bare", "A" * 400_000).status_code == 413
    assert "50 rows" in post_upload(limited_client, "bare", format_pairs_table(PAIRS * 9)).json()["detail"]
    archive = gzip.compress(b">a\n") + gzip.compress(b"ACGT" * 1_000_000) * 40
    assert "unpacked" in post_upload(limited_client, "demo", archive).json()["detail"]
    limits = {"upload_bases": 3_000, "request_bases": 3_000}
    with start_server(store_path, limits=limits, genome=[simulated.genome]) as small_client:
        assert (
            "Mb of regions" in post_upload(small_client, "demo-pairs", format_bed(REGIONS)).json()["detail"]
        )
        assert post_pairs(small_client, "demo-pairs", REGIONS).json()["field"] == "pairs"


def test_upload_keeps_rows_beyond_the_chromosome_end(client):
    response = post_upload(client, "demo-pairs", format_bed([("chr1:900Mb", "chr1:900.01Mb"), *REGIONS]))
    assert read_response_table(response)["score"].isna().tolist() == [True, False, False]
    assert "beyond the end" in response.headers["Loopcast-Notes"]
