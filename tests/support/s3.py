"""Pointing this process, and those that it starts, at one S3 server and nowhere else."""

import os
from contextlib import contextmanager

import pytest
import s3fs


@contextmanager
def set_s3_environment(settings):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        isolation_settings = {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
        for name, value in (isolation_settings | {"AWS_EC2_METADATA_DISABLED": "true"} | settings).items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()  # an instance keeps the settings that it was made with
        try:
            yield
        finally:
            s3fs.S3FileSystem.clear_instance_cache()


@contextmanager
def start_moto_server(bucket):
    """moto's server with one bucket, in use for the length of a block."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "moto-key-id",
        "AWS_SECRET_ACCESS_KEY": "moto-secret-key",
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    try:
        with set_s3_environment(settings):
            s3fs.S3FileSystem().makedirs(bucket, exist_ok=True)
            yield settings
    finally:
        server.stop()


def read_directory_contents(directory):
    """Every file below a store's folder, by its path."""
    return {path: directory.fs.cat_file(path) for path in directory.fs.find(directory.get_path(""))}
