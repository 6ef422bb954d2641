"""Real git repositories, and settings in them that name a program."""

import os
import subprocess
from pathlib import Path

ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.com" for who in ("AUTHOR", "COMMITTER")},
}


def git(folder, *arguments, given=None):
    command = ["git", "-C", str(folder), *arguments]
    ran = subprocess.run(command, env=ENVIRONMENT, input=given, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.strip()


def commit(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "--quiet", "-m", "Change")


def repository(folder, files=None):
    """It has one commit, and then a change to `a.txt` that git must read the file to see."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--quiet", "-b", "main")
    commit(folder, {"a.txt": "old\n", **(files or {})})
    (folder / "a.txt").write_text("new\n")
    return folder


def program(folder):
    """A script that passes its input on, and the file that it leaves when it has run."""
    script, mark = Path(folder) / "program.sh", Path(folder) / "it-ran"
    script.write_text(f'#!/bin/sh\ntouch "{mark}"\n[ $# = 0 ] && cat\nexit 0\n')
    script.chmod(0o755)
    return script, mark
