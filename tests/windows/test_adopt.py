"""adopt in Windows Python, where an open file can be neither replaced nor deleted."""

import pytest

from tests.support.servers import static
from tests.support.wheels import make_wheel, read_checked
from tests.support.windows.wine import windows_path

pytestmark = pytest.mark.slow
TAG = "cp311-cp311-win_amd64"


def test_from_a_server_a_folder_and_a_file_address(jaxwright, folder):
    def renamed(place, release):
        raw = make_wheel(folder / place / "cuda118", version=release, tag=TAG, gpu=True)
        return raw.rename(raw.with_name(f"jaxlib-{release}+cuda11.cudnn86-{TAG}.whl"))

    wheels = [renamed("site", "0.4.11"), renamed("my folder", "0.4.12"), renamed("other folder", "0.4.13")]
    file_address = "file:///" + windows_path(wheels[2]).replace("\\", "/").replace(" ", "%20")
    with static(folder / "site") as address:
        jaxwright("adopt", "--from", f"{address}/cuda118/", "--from", folder / "my folder", "--from", file_address)
    for wheel in wheels:
        assert "jaxlib/_find_cuda.py" in read_checked(folder / "wheels" / wheel.name)
    assert not list((folder / "wheels/.downloads").rglob("*.whl*"))
