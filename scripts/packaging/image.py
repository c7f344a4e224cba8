"""
Writes an OCI image from archives of `make dist`, one for each architecture. The same inputs give
the same bytes.

    image.py VERSION OUTPUT ARCHIVE...
"""

import gzip
import hashlib
import io
import json
import re
import sys
import tarfile
from pathlib import Path, PurePosixPath

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
MEDIA = "application/vnd.oci.image."
HOME = PurePosixPath("opt/bpfprof")
WORKING_FOLDER = "profiles"

Json = dict[str, object]


class Tar:
    """An archive whose entries are root's and have no date."""

    def __init__(self) -> None:
        self.entries: dict[PurePosixPath, tuple[tarfile.TarInfo, bytes]] = {}

    def add(self, name: object, content: bytes = b"", mode: int = 0o644,
            kind: bytes = tarfile.REGTYPE, link: str = "") -> None:
        path = PurePosixPath(str(name))
        if path.parent.name and path.parent not in self.entries:
            self.add_folder(path.parent)
        entry = tarfile.TarInfo(str(path))
        entry.size, entry.mode, entry.type, entry.linkname = len(content), mode, kind, link
        self.entries[path] = entry, content

    def add_folder(self, name: object, mode: int = 0o755) -> None:
        self.add(name, mode=mode, kind=tarfile.DIRTYPE)

    def pack(self) -> bytes:
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for _, (entry, content) in sorted(self.entries.items()):
                archive.addfile(entry, io.BytesIO(content))
        return packed.getvalue()


def digest(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def encode(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def blob_path(descriptor: Json) -> str:
    return "blobs/" + str(descriptor["digest"]).replace(":", "/")


def add_blob(layout: Tar, kind: str, content: bytes) -> Json:
    descriptor: Json = {"mediaType": MEDIA + kind, "digest": digest(content), "size": len(content)}
    layout.add(blob_path(descriptor), content)
    return descriptor


def add_document(layout: Tar, kind: str, **fields: object) -> Json:
    return add_blob(layout, kind, encode({"schemaVersion": 2, "mediaType": MEDIA + kind, **fields}))


def root_file_system(archive: Path) -> bytes:
    root = Tar()
    with tarfile.open(archive) as source:
        for entry in source:
            path = HOME.joinpath(*PurePosixPath(entry.name).parts[1:])
            if entry.issym():
                root.add(path, mode=0o777, kind=tarfile.SYMTYPE, link=entry.linkname)
            elif content := source.extractfile(entry):
                root.add(path, content.read(), entry.mode)
    for folder in "etc/bpfprof", "var/lib/bpfprof", WORKING_FOLDER:
        root.add_folder(folder)
    root.add_folder("tmp", 0o1777)
    return root.pack()


def architecture_of(archive: Path) -> str:
    match = re.search(rf"-({'|'.join(ARCHITECTURES)})\.tar", archive.name)
    if not match:
        sys.exit(f"{archive} is not named like an archive of make dist")
    return ARCHITECTURES[match[1]]


def add_image(layout: Tar, version: str, archive: Path) -> tuple[Json, Json]:
    """Returns the descriptor of its manifest, and its entry in Docker's older format."""
    platform = {"os": "linux", "architecture": architecture_of(archive)}
    files = root_file_system(archive)
    layer = add_blob(layout, "layer.v1.tar+gzip", gzip.compress(files, compresslevel=6, mtime=0))
    config = add_blob(layout, "config.v1+json", encode({
        **platform,
        "rootfs": {"type": "layers", "diff_ids": [digest(files)]},
        "config": {
            "Entrypoint": [f"/{HOME}/bin/bpfprof"],
            "Cmd": ["--help"],
            "Env": [f"PATH=/{HOME}/bin", "container=oci"],
            "WorkingDir": f"/{WORKING_FOLDER}",
            "Labels": {"org.opencontainers.image.title": "bpfprof",
                       "org.opencontainers.image.version": version},
        },
    }))
    manifest = add_document(layout, "manifest.v1+json", config=config, layers=[layer])
    return ({**manifest, "platform": platform},
            {"Config": blob_path(config), "Layers": [blob_path(layer)]})


def write(version: str, output: Path, archives: list[Path]) -> None:
    layout, name = Tar(), f"localhost/bpfprof:{version}"
    images = [add_image(layout, version, archive) for archive in archives]
    index = add_document(layout, "index.v1+json", manifests=[manifest for manifest, _ in images])
    index["annotations"] = {"org.opencontainers.image.ref.name": version,
                            "io.containerd.image.name": name}
    layout.add("oci-layout", encode({"imageLayoutVersion": "1.0.0"}))
    layout.add("index.json", encode({"schemaVersion": 2, "mediaType": MEDIA + "index.v1+json",
                                     "manifests": [index]}))
    # `docker load` may read only this, where a name has one architecture: the first.
    _, for_docker = images[0]
    for_docker["RepoTags"] = [name]
    layout.add("manifest.json", encode([for_docker]))
    output.write_bytes(layout.pack())


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]), [Path(name) for name in sys.argv[3:]])
