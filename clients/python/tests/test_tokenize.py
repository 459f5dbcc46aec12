import os
import subprocess

import sluice


async def test_a_user_gets_their_tokenized_value_back(up, connect, tmp_path):
    subprocess.run([os.environ["SLUICE_TEST_BINARY"], "init", tmp_path], check=True)  # noqa: ASYNC221
    (tmp_path / "policies/answers.toml").write_text('[sensitive_info]\ntypes = ["CREDIT_CARD"]\n')
    client = sluice.Client(await connect(up(tmp_path)), "starter")

    task = await client.send("제 번호는 010-2345-6789입니다", user="kim")
    assert task.text == "You said: 제 번호는 010-2345-6789입니다"
    assert (await client.get(task.id, user="kim")).text == task.text
    assert (await client.get(task.id, user=None)).text == "You said: 제 번호는 <PHONE_NUMBER_1>입니다"
