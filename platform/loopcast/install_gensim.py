"""`python -m loopcast.install_gensim` compiles gensim into the current environment.

gensim has no wheel for Python 3.14, and the generated C in its source archive is too old to compile.
Its wheel for 3.13 holds newer C for the same code, so the archive is built with that.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from zipfile import ZipFile

VERSION = "4.4.0"


def _pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "-qq", *arguments], check=True)


def install() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        download = ("download", f"gensim=={VERSION}", "--no-deps", "--dest", scratch)
        _pip(*download, "--no-binary", "gensim")
        _pip(*download, "--python-version", "3.13")
        source = Path(scratch, f"gensim-{VERSION}")
        shutil.unpack_archive(f"{source}.tar.gz", scratch)
        with ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            wheel.extractall(source, [name for name in wheel.namelist() if name.endswith((".c", ".cpp"))])
        _pip("install", source)


if __name__ == "__main__":
    print(f"Compiling gensim {VERSION}, which takes a minute or two.", file=sys.stderr)
    install()
