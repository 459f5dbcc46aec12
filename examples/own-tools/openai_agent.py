"""An agent on the OpenAI Agents SDK that takes its tools from an MCP server. It knows nothing of Sluice."""

import asyncio
import os
import sys

from agents import Agent, OpenAIChatCompletionsModel, RunConfig, Runner
from agents.mcp import MCPServerStreamableHttp
from openai import AsyncOpenAI


async def answer(request: str, url: str, token: str) -> str:
    async with MCPServerStreamableHttp({"url": url, "headers": {"Authorization": f"Bearer {token}"}}) as shop:
        agent = Agent(
            name="Refunds",
            instructions="You refund orders. Look an order up first, and refund what is left of it.",
            model=OpenAIChatCompletionsModel(os.environ["MODEL"], AsyncOpenAI()),
            mcp_servers=[shop],
        )
        result = await Runner.run(agent, request, run_config=RunConfig(tracing_disabled=True))
    return str(result.final_output)


if __name__ == "__main__":
    url, token = os.environ.get("MCP_URL", "http://127.0.0.1:8080/mcp"), os.environ.get("MCP_TOKEN", "unused")
    print(asyncio.run(answer(sys.argv[1], url, token)))
