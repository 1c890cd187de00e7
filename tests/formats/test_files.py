import bz2
import gzip
import lzma
import os
from compression import zstd

import pytest
import s3fs

from loopcast.core.errors import InputError
from loopcast.formats import files
from support import s3


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress, zstd.compress])
def test_compression_is_detected_from_signature(write, compress):
    assert list(files.iter_line_blocks(write(compress(b"a\r\nb\rc\n"), "misnamed.gz"))) == ["a\nb\nc"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(os.urandom(500).hex().encode())[:-20], "cut off"),
        (zstd.compress(os.urandom(500).hex().encode())[:-20], "cut off"),
        (b"PK\x03\x04rest", r"\.xlsx"),
        ("chr1\t1\t2\n".encode("utf-16"), "not UTF-8"),
    ],
    ids=["gzip", "zstd", "workbook", "utf-16"],
)
def test_unreadable_files_report_the_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        list(files.iter_line_blocks(write(content)))


def test_missing_files_directories_and_pipes(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, message in [("absent", "no such file"), ("", "directory"), ("pipe", "pipe")]:
        with pytest.raises(InputError, match=message):
            files.require_file(str(tmp_path / name))
    with pytest.raises(InputError, match="s3://"):
        files.require_file("nothing://x")


def test_a_name_may_look_like_a_pattern(write):
    assert files.read_first_bytes(write("abc", "loops [v2]*.bed"), 9) == b"abc"


def test_line_length_limit(write, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 100)
    with pytest.raises(InputError, match="limit of 100"):
        list(files.iter_line_blocks(write("A" * 1000), 64))


def test_public_s3_objects_load_without_credentials():
    with s3.start_moto_server("public") as settings:
        filesystem = s3fs.S3FileSystem()
        for name, acl in (("open.bed", "public-read"), ("closed.bed", "private")):
            filesystem.call_s3("put_object", Bucket="public", Key=name, Body=b"chr1\t1\t2\n", ACL=acl)
        with s3.set_s3_environment({"AWS_ENDPOINT_URL": settings["AWS_ENDPOINT_URL"]}):
            assert files.read_first_bytes("s3://public/open.bed", 4) == b"chr1"
            with pytest.raises(InputError, match="No AWS credentials were found"):
                files.read_first_bytes("s3://public/closed.bed", 4)
