"""Each guide's commands, in an empty directory and with an empty home. pages.py says how a guide is written."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from terminal import follow

CLONE = Path(__file__).parents[3]
PAGES = [*sorted(CLONE.glob("docs/guides/*.md")), CLONE / "docs/reference/engines.md"]

# Asked before the home is emptied, so that the guides use the real caches.
GO = json.loads(subprocess.check_output(["go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOROOT"]))
OFFLINE = {
    "GOCACHE": GO["GOCACHE"],
    "GOMODCACHE": GO["GOMODCACHE"],
    "GOFLAGS": GO["GOFLAGS"] + " -trimpath=false",  # or else the wheel's script would compile everything again
    "GOPROXY": "off",
    "GOSUMDB": "off",  # the clone's go.sum has the checksums
    "GOTOOLCHAIN": "local",
    "PIP_CONFIG_FILE": os.devnull,
    "PIP_NO_INDEX": "1",
    "PIP_NO_CACHE_DIR": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_BUILD_ISOLATION": "0",  # for this variable, pip takes 0 to mean yes
}


@pytest.fixture
def bucket(monkeypatch):
    with subprocess.Popen(["test-seaweed"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().strip()
        assert address
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{address}")
        yield


@pytest.fixture
def directory(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    programs = [str(Path(sys.executable).parent), GO["GOROOT"] + "/bin", os.environ["PATH"]]
    for name, value in (OFFLINE | {"CLONE": str(CLONE), "PATH": os.pathsep.join(programs)}).items():
        monkeypatch.setenv(name, value)


@pytest.mark.usefixtures("directory")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_guide(page, request, tmp_path, monkeypatch):
    match page.stem:
        case "protect-a-lake":
            request.getfixturevalue("bucket")
        case "query":  # pip then finds Polars and the rest, and the guide installs the client itself
            monkeypatch.setenv("PYTHONPATH", sysconfig.get_path("purelib"))
        case "engines":
            monkeypatch.setenv("PYTHONPATH", str(CLONE / "clients/python/src"))
    follow(page.read_text(), tmp_path)


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("console\n$ echo one\ntwo", "printed:\none"),
        ("console\n$ echo one", "printed:\none"),
        ("console\n$ echo one two\n... one", "printed:\none two"),
        ("console\n$ false | cat", "ended with 1"),
        ("console\n$ (exit 3)\n$ echo $?\n4", "printed:\n3"),
        ("console\n$ false &\nready", "The page has:\nready"),
        ("sh\ntrue", "neither commands nor a file"),
    ],
)
def test_a_wrong_page_fails(block, complaint, tmp_path):
    with pytest.raises((AssertionError, ValueError), match=complaint):
        follow(f"```{block}\n```\n", tmp_path)
