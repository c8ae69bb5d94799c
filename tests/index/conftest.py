import os

import pytest

from tests.support import downloads
from tests.support.servers import rclone_server


@pytest.fixture
def publisher(jaxwright):
    jaxwright.env["PATH"] = f"{downloads.rclone().parent}{os.pathsep}{jaxwright.env['PATH']}"
    jaxwright.env.pop("AWS_CA_BUNDLE", None)
    return jaxwright


@pytest.fixture
def s3(tmp_path):
    """The destination, and the folder that holds it."""
    folder = tmp_path / "store/bucket/jax"
    folder.parent.mkdir(parents=True)
    options = ("--auth-key=runner,long-enough-key", "--dir-cache-time=0")
    with rclone_server("s3", tmp_path / "store", *options) as server:
        login = "access_key_id=runner,secret_access_key=long-enough-key"
        yield f":s3,provider=Rclone,{login},endpoint='{server}':bucket/jax", folder
