"""OpenAI's library and LangChain, through the gateway at GATEWAY_URL. They are changed only in their base URL."""

import asyncio
import base64
import os
import secrets
from collections.abc import Callable, Iterable
from typing import Any

import openai
from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI

BASE_URL = os.environ["GATEWAY_URL"] + "/v1"
HELD = "The first line is for [REDACTED] to read.\nAnd 둘째 줄입니다."
client = openai.OpenAI(base_url=BASE_URL, api_key="unused")


def user(content: Any) -> dict[str, Any]:
    return {"role": "user", "content": content}


def ask(*messages: Any, **options: Any) -> Any:
    return client.chat.completions.create(model="desk", messages=messages, **options)


def answer(*messages: Any) -> str:
    return ask(*messages).choices[0].message.content


def word() -> str:
    return "k" + secrets.token_hex(8)


def raised(call: Callable[[], object]) -> openai.APIError:
    try:
        call()
    except openai.APIError as error:
        return error
    raise AssertionError("nothing was raised")


def read_held(pieces: Iterable[str], key: str) -> str:
    """The child goes on only once the first line has come, so this hangs unless the answer is streamed."""
    text, released = "", False
    for piece in pieces:
        text += piece
        if "first line" in text and not released:
            released = answer(user(f"release {key}")) == "released"
    return text


def plain() -> None:
    assert [model.id for model in client.models.list()] == [client.models.retrieve("desk").id] == ["desk"]
    completion = ask({"role": "system", "content": "Be brief."}, user("제 메일은 kim@example.com"), temperature=0.2)
    openai.types.chat.ChatCompletion.model_validate(completion.to_dict())
    assert completion.choices[0].message.content == "제 메일은 [REDACTED]"
    assert (completion.model, completion.choices[0].finish_reason, completion.usage.total_tokens) == ("desk", "stop", 0)
    url = "data:image/png;base64," + base64.b64encode(b"picture").decode()
    assert url in answer(user([{"type": "text", "text": "look"}, {"type": "image_url", "image_url": {"url": url}}]))


def streamed() -> None:
    key = word()
    with client.chat.completions.stream(
        model="desk", messages=[{"role": "user", "content": f"hold {key}"}], stream_options={"include_usage": True}
    ) as stream:
        assert read_held((event.delta for event in stream if event.type == "content.delta"), key) == HELD
        whole = stream.get_final_completion()
    assert whole.choices[0].message.content == HELD
    assert whole.usage is not None


def refused() -> None:
    refusal = ask(user("forbidden")).choices[0]
    assert (refusal.finish_reason, refusal.message.content) == (
        "content_filter",
        "This was blocked by a content policy.",
    )
    assert answer(user("forbidden"), refusal.message, user("hello")) == "hello"
    assert raised(lambda: ask(user("fail"))).code == "CHILD_FAILED"
    assert raised(lambda: list(ask(user("fail"), stream=True))).code == "CHILD_FAILED"
    error = raised(lambda: ask(user("hello"), tools=[{"type": "function", "function": {"name": "f"}}]))
    assert isinstance(error, openai.BadRequestError)
    assert "takes no tools" in error.message


def approved() -> None:
    key = word()
    request = user(f"환불 접수 {key}")
    question = ask(request).choices[0].message
    assert key in question.content
    assert answer(user(f"count {key}")) == "0"
    for _ in range(2):
        assert answer(request, question, user("넵")) == request["content"]
    assert "already" in answer(request)
    assert answer(user(f"count {key}")) == "1"


async def langchain() -> None:
    model = ChatOpenAI(base_url=BASE_URL, api_key="unused", model="desk", max_tokens=100, stream_usage=True)
    key = word()
    assert read_held((chunk.text for chunk in model.stream(f"hold {key}")), key) == HELD
    messages: list[BaseMessage] = [SystemMessage("Be brief."), HumanMessage(f"환불 접수 {key}")]
    chunks = [chunk async for chunk in model.astream(messages)]
    messages += [sum(chunks[1:], chunks[0]), HumanMessage("yes")]
    for reply in await model.abatch([messages] * 3):
        assert reply.text == f"환불 접수 {key}"
        assert reply.usage_metadata is not None
    assert answer(user(f"count {key}")) == "1"
    assert model.invoke("forbidden").response_metadata["finish_reason"] == "content_filter"
    assert raised(lambda: list(model.stream("fail"))).code == "CHILD_FAILED"


plain()
streamed()
refused()
approved()
asyncio.run(langchain())
