"""NVIDIA's download site on 127.0.0.1, which can be made to misbehave."""

import hashlib
import io
import json
import re
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from urllib.parse import urlsplit

from tests.support.servers import QuietHandler, serving

# As NVIDIA's manifest of CUDA 11.8.0 spells them.
COMPONENTS = ["cuda_nvcc", "cuda_cudart", "cuda_cupti", "cuda_cuobjdump", "cuda_nvprune"]
COMPONENTS += ["libcublas", "libcufft", "libcurand", "libcusolver", "libcusparse"]


def pack(platform, top, contents):
    """A value that is a tuple is a symbolic link."""
    data = io.BytesIO()
    if platform == "windows":
        with zipfile.ZipFile(data, "w") as archive:
            for name, content in contents.items():
                archive.writestr(f"{top}/{name}", content)
        return "zip", data.getvalue()
    # xz is slow, so a real toolkit is only packed. The reader goes by contents, not by the name.
    is_small = sum(map(len, contents.values())) < 1 << 20
    with tarfile.open(fileobj=data, mode="w:xz" if is_small else "w") as archive:
        for name, content in contents.items():
            member = tarfile.TarInfo(f"{top}/{name}")
            member.mode = 0o755
            if isinstance(content, tuple):
                member.type, member.linkname, content = tarfile.SYMTYPE, content[0], b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return "tar.xz", data.getvalue()


class Site:
    def __init__(self):
        self.files, self.requests = {}, []
        self.drop_after = self.wrong_times = 0
        self.ignores_range = False
        self.barrier = None

    def entry(self, product, name, platform, contents, suffix=""):
        top = f"{name}-{platform}-x86_64-1.0{suffix}-archive"
        extension, data = pack(platform, top, contents)
        path = f"{name}/{platform}-x86_64/{top}.{extension}"
        self.files[f"/compute/{product}/redist/{path}"] = data
        return {"relative_path": path, "sha256": hashlib.sha256(data).hexdigest(), "md5": "", "size": str(len(data))}

    def manifest(self, product, release, components):
        text = json.dumps({"release_date": "2023-01-01", **components})
        self.files[f"/compute/{product}/redist/redistrib_{release}.json"] = text.encode()

    def offer(self, platform, cuda_release, toolkit, cudnn, flat=False):
        """`toolkit` goes into cuda_nvcc. The other components hold a file each."""
        key = f"{platform}-x86_64"
        contents = {name: {f"share/{name}": name.encode() * 99} for name in COMPONENTS}
        components = {
            n: {key: self.entry("cuda", n, platform, c)} for n, c in (contents | {"cuda_nvcc": toolkit}).items()
        }
        self.manifest("cuda", cuda_release, components | {"cuda_nvrtc": {"linux-sbsa": {}}})
        variants = {f"cuda{line}": self.entry("cudnn", "cudnn", platform, cudnn, f"_cuda{line}") for line in (11, 12)}
        self.manifest("cudnn", "8.8.1", {"cudnn": {"name": "cuDNN", key: variants["cuda11"] if flat else variants}})

    @contextmanager
    def serve(self):
        site, lock = self, threading.Lock()

        class Handler(QuietHandler):
            def do_GET(self):
                path, wanted = urlsplit(self.path).path, self.headers.get("Range")
                site.requests.append((self.path, wanted))
                if (data := site.files.get(path)) is None:
                    return self.send_error(404)
                is_archive = "archive" in path
                if is_archive and site.barrier:
                    barrier, site.barrier = site.barrier, site.barrier if site.barrier.n_waiting == 0 else None
                    barrier.wait(20)
                with lock:
                    if is_archive and site.wrong_times:
                        site.wrong_times -= 1
                        data = bytes(len(data))
                start = int(re.findall(r"\d+", wanted)[0]) if wanted and not site.ignores_range else 0
                if start >= len(data):
                    return self.send_error(416)
                self.send_response(206 if start else 200)
                self.send_header("Content-Length", str(len(data) - start))
                self.end_headers()
                return self.wfile.write(data[start:][: (is_archive and site.drop_after) or None])

        with serving(Handler) as address:
            yield address
