"""Unpacks real source packages, and runs `envrepro init && envrepro matrix --update` in each, unedited.

    python3 benches/init.py target/release/envrepro WORK_FOLDER bitarray==3.7.1 org.bytedeco:javacv:1.5.10

A name with `==` is a source package of PyPI. One with colons is a Maven artifact, whose POM and jar of sources are laid
out as a project. The output of each run is kept beside its folder.
"""

from __future__ import annotations

import argparse
import io
import os
import re
import shutil
import subprocess
import tarfile
import time
import zipfile
from datetime import datetime
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

PYPI = "https://pypi.org/simple/"
MAVEN = "https://repo.maven.apache.org/maven2/"


def unpack_python(requirement: str, folder: Path) -> Path:
    name, version = requirement.split("==")
    with urlopen(f"{PYPI}{name}/") as page:
        links = [urljoin(page.url, link) for link in re.findall(r'href="([^"#]+)', page.read().decode())]
    with (
        urlopen(next(link for link in links if link.endswith(f"-{version}.tar.gz"))) as download,
        tarfile.open(fileobj=download, mode="r|gz") as archive,
    ):
        archive.extractall(folder, filter="data")
    return next(folder.iterdir())


def unpack_maven(coordinates: str, folder: Path) -> Path:
    group, name, version = coordinates.split(":")
    stem = f"{MAVEN}{group.replace('.', '/')}/{name}/{version}/{name}-{version}"
    root = folder / name
    with urlopen(f"{stem}-sources.jar") as download, zipfile.ZipFile(io.BytesIO(download.read())) as jar:
        for path in jar.namelist():
            if not path.endswith("/"):
                file = jar.extract(path, root / "src/main" / ("java" if path.endswith(".java") else "resources"))
                # As tar and unzip do, since `init` goes by the project's age.
                os.utime(file, (datetime(*jar.getinfo(path).date_time).timestamp(),) * 2)
    with urlopen(f"{stem}.pom") as download:
        (root / "pom.xml").write_bytes(download.read())
    return root


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("projects", nargs="+")
    args = parser.parse_args()
    for project in args.projects:
        name = re.sub(r"[=:]+", "-", project)
        shutil.rmtree(args.work / name, ignore_errors=True)
        root = (unpack_python if "==" in project else unpack_maven)(project, args.work / name)
        start = time.monotonic()
        with (args.work / f"{name}.log").open("w") as log:
            passed = all(
                subprocess.call([args.binary.resolve(), "--root", root, *command], stdout=log, stderr=log) == 0
                for command in (["init"], ["matrix", "--update"])
            )
        print(f"{project}: {'passes' if passed else 'fails'} in {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
