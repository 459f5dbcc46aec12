import os
import re
import subprocess
import sys
from pathlib import Path


def test_the_first_program_prints_what_the_manual_says(up, tmp_path):
    manual = (Path(__file__).parents[3] / "docs/clients.md").read_text(encoding="utf-8")
    program, printed = re.search(r"```python\n(.*?)```\n```text\n(.*?)```", manual, re.DOTALL).groups()
    subprocess.run([os.environ["SLUICE_TEST_BINARY"], "init", tmp_path], check=True)
    program = re.sub(r"nats://[\d.:]+", up(tmp_path)["NATS_URL"], program)
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=120) == printed
