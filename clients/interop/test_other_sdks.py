"""Clients that need a process of their own, through the gateway."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def run(*command, mesh):
    subprocess.run(command, env=os.environ | {"GATEWAY_URL": mesh["GATEWAY_URL"]}, check=True, timeout=300)


@pytest.mark.javascript
@pytest.mark.parametrize("module", ["javascript_sdk.mjs", "chat_clients.mjs"])
def test_the_javascript_clients(mesh, tmp_path, module):
    # Node looks for packages beside the module, and they are kept outside the checkout.
    (tmp_path / "node_modules").symlink_to(os.environ["SLUICE_TEST_NODE_MODULES"])
    run("node", shutil.copy(HERE / module, tmp_path), mesh=mesh)


def test_the_python_sdk_of_the_0_3_line(mesh):
    run(os.environ["SLUICE_TEST_LEGACY_PYTHON"], HERE / "legacy_sdk.py", mesh=mesh)


def test_openai_and_langchain(mesh):
    run(os.environ["SLUICE_TEST_CHAT_PYTHON"], HERE / "chat_clients.py", mesh=mesh)
