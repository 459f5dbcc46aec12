"""Runs docs/tutorial.md as it is written, on free ports.

A block after a line with a path is that file. A `sh` block is run, and must print the `text` block after it, in which
… stands for anything. A word after `sh` says that the block is skipped (`setup`), keeps running (`server`), exits with
an error (`fails`), or may need another try (`eventually`).
"""

import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
BLOCK = re.compile(
    r"^(?:`(?P<path>[^`\n]+)`:\n\n)?```(?P<kind>[^\n]+)\n(?P<body>.*?)^```\n(?:```text\n(?P<printed>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)
FREE_PORTS = " --nats-listen 127.0.0.1:0 --http 127.0.0.1:0 --console 127.0.0.1:0"
USUAL_URLS = {
    "NATS_URL": "nats://127.0.0.1:4222",
    "GATEWAY_URL": "http://127.0.0.1:8080",
    "SLUICE_CONSOLE_URL": "http://127.0.0.1:8090",
}
PATIENCE = 60


def until(read: Callable[[], str], pattern: str) -> str:
    deadline = time.monotonic() + PATIENCE
    while not re.search(pattern, text := read(), re.DOTALL):
        assert time.monotonic() < deadline, f"wanted {pattern} in:\n{text}"
        time.sleep(0.02)
    return text


class Reader:
    """Someone at three terminals."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.servers, self.up_log = folder, dict[str, subprocess.Popen[bytes]](), folder / "sluice.log"
        path = [Path(os.environ["SLUICE_TEST_BINARY"]).parent, Path(sys.executable).parent, os.environ["PATH"]]
        self.env = os.environ | {"PATH": os.pathsep.join(map(str, path))}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.moved = {"9200": str(probe.getsockname()[1])}
        (folder / "exports").touch()

    def local(self, text: str) -> str:
        return re.sub("|".join(map(re.escape, self.moved)), lambda usual: self.moved[usual[0]], text)

    def pattern(self, printed: str) -> str:
        return ".*?".join(map(re.escape, self.local(printed).split("…")))

    def run(self, commands: str) -> subprocess.CompletedProcess[str]:
        script = f". ./exports\nexec 2>&1\n{self.local(commands)}\nexport -p | grep SLUICE_STAFF >exports || true"
        return subprocess.run(
            ["sh", "-ec", script], cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=PATIENCE
        )

    def write(self, path: str, text: str) -> None:
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(self.local(text), encoding="utf-8")
        if path.startswith("desk/") and self.up_log.exists():
            digest = json.loads(self.run("sluice check desk --json").stdout).get("digest")
            until(self.up_log.read_text, f"Applied configuration {digest[:12]}" if digest else "Not applied")

    def serve(self, command: str, printed: str) -> None:
        program = command.split()[0]
        if earlier := self.servers.get(program):
            earlier.terminate()
            assert earlier.wait(PATIENCE) == 0
        log, words = self.folder / f"{program}.log", (command + FREE_PORTS * (program == "sluice")).split()
        with log.open("wb") as out:
            self.servers[program] = subprocess.Popen(words, cwd=self.folder, env=self.env, stdout=out, stderr=out)
        if program == "sluice":
            urls = dict(re.findall(r"(\w+_URL)=(\S+)", until(log.read_text, r"NATS_URL=\S+\n")))
            self.env |= urls
            self.moved |= {usual: urls[name] for name, usual in USUAL_URLS.items()}
        until(log.read_text, self.pattern(printed))


@pytest.fixture
def reader(tmp_path: Path) -> Iterator[Reader]:
    reader = Reader(tmp_path)
    yield reader
    for server in reader.servers.values():
        server.kill()
        server.wait()


def test_the_tutorial_goes_as_it_says(reader: Reader) -> None:
    page = PAGE.read_text(encoding="utf-8")
    assert "```" not in BLOCK.sub("", page)
    for path, kind, body, printed in BLOCK.findall(page):
        assert path or printed or kind == "sh setup", f"nothing checks:\n{body}"
        whole = rf"\A{reader.pattern(printed)}\s*\Z"
        if path:
            reader.write(path, body)
        elif kind == "sh server":
            reader.serve(body, printed)
        elif kind == "sh eventually":
            until(lambda body=body: reader.run(body).stdout, whole)
        elif kind != "sh setup":
            ran = reader.run(body)
            assert re.search(whole, ran.stdout, re.DOTALL), f"{body}printed:\n{ran.stdout}"
            assert (ran.returncode != 0) == (kind == "sh fails"), body
