"""Follows deploy/Dockerfile without a container engine, and runs the demo from what it made.

    python tests/deploy/replay_dockerfile.py

A stage's root is an empty folder, and this Python stands in for the base image's. It needs a package index.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory

DEPLOY = Path(__file__).parents[2] / "deploy"


def copy_context(target):
    """The files that git knows, less those that the engine would ignore."""
    ignored = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=DEPLOY.parent, capture_output=True, text=True, check=True)
    for path in map(Path, filter(None, listed.stdout.split("\0"))):
        if not any(fnmatch(path.parts[0], pattern) for pattern in ignored):
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(DEPLOY.parent / path, target / path)


def build(folder):
    """Gives the entry point and the environment. Each stage is made at one path, which a venv has to keep."""
    root, stage, entrypoint = folder / "root", None, []
    (folder / "base").mkdir()
    (folder / "base/python").symlink_to(Path(sys.executable).resolve())
    env = os.environ | {"PATH": f"{folder / 'base'}:{os.environ['PATH']}"}
    for line in (DEPLOY / "Dockerfile").read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        print(line, flush=True)
        instruction, _, text = line.partition(" ")
        text = re.sub(r"(?<=[ '=])/", f"{root}/", f" {text}")
        match instruction, text.split():
            case "FROM", [_, *naming]:
                if stage:
                    root.rename(folder / stage)
                stage = naming[-1] if naming else "unnamed"
                root.mkdir()
            case "COPY", [".", target]:
                copy_context(Path(target))
            case "COPY", [option, source, target]:
                earlier = folder / option.removeprefix("--from=")
                shutil.copytree(earlier / Path(source).relative_to(root), target, symlinks=True)
                shutil.rmtree(earlier)  # What is not copied is gone.
            case "RUN", _:
                command = text if os.getuid() == 0 else re.sub(r" -[og] \d+", "", text)  # Only root gives files away.
                subprocess.run(["sh", "-ec", command], cwd=root, env=env | {"PIP_QUIET": "1"}, check=True)
            case "ENV", assignments:
                env |= dict(pair.replace("$PATH", env["PATH"]).split("=", 1) for pair in assignments)
            case "WORKDIR", [path]:
                os.chdir(path)
            case "ENTRYPOINT", _:
                entrypoint = json.loads(text)
            case "USER" | "VOLUME" | "EXPOSE", _:
                pass
            case _:
                sys.exit(f"This step cannot be followed here: {line}")
    assert Path(shutil.which(entrypoint[0], path=env["PATH"])).is_relative_to(root)
    return entrypoint, env


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        os.chdir(temporary)
        entrypoint, env = build(Path(temporary))
        subprocess.run([*entrypoint, "demo"], env=env, check=True)
        subprocess.run(["python", "-c", "import psycopg, queuewhy.service.run"], env=env, check=True)
