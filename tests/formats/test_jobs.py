import pytest

from loopcast.core.errors import InputError
from loopcast.core.limits import MAX_JOB_FILE_BYTES
from loopcast.formats.jobs import read_job_file

EXPONENTIAL_ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(40)
)


@pytest.mark.parametrize(
    "text",
    [
        "kind: locus\nmax_distance: 2Mb\nloops: [a, b]\n",
        "\ufeff---\r\nkind: locus # why\r\nmax-distance:\t'2Mb'\r\nloops:\r\n\t- a\r\n\t- b\r\n---\r\n",
        "kind:\u00a0locus\rmax_distance: 2Mb \rloops:\r- a\r- b",
        '{"kind": "locus", "max_distance": "2Mb", "loops": ["a", "b"]}',
    ],
)
def test_every_form_gives_the_same_job(write, text):
    assert read_job_file(write(text))[0] == {"kind": "locus", "max_distance": "2Mb", "loops": ["a", "b"]}


def test_values_stay_text_and_keys_have_line_numbers(write):
    job, lines = read_job_file(write("# a job\nchrom: 01\nname: no\n\nlocus: [20:100, 1e5]\nseed:\n"))
    assert job == {"chrom": "01", "name": "no", "locus": ["20:100", "1e5"], "seed": None}
    assert lines == {"chrom": 2, "name": 3, "locus": 5, "seed": 6}


def test_tags_build_no_objects(write):
    assert read_job_file(write("name: !!python/name:os.getcwd x"))[0] == {"name": "x"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("top: 1\nname: a\ntop: 2\n", ":3: top is given twice, first on line 1"),
        ("kind: locus\nname: a: b\n", ":2: this is not valid YAML"),
        ("kind: locus\nname:a\ntop: 1\n", ":2: this is not valid YAML"),
        ("# nothing\n", "empty"),
        ("- a\n", "not a job"),
        ("a: 1\n---\nb: 2\n", "one job"),
        ("a: \x07", "control characters"),
        ("a: &a [*a]", "nested too deeply"),
        ("a: " + "[" * 5000, "nested too deeply"),
        (EXPONENTIAL_ALIASES, "limit of 100,000 values"),
        ("#" * (MAX_JOB_FILE_BYTES + 1), "limit of 1,000,000 bytes"),
    ],
    ids=range(11),
)
def test_invalid_job_files_are_rejected(write, text, message):
    with pytest.raises(InputError, match=message):
        read_job_file(write(text))
