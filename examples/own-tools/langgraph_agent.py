"""A LangGraph agent that takes its tools from an MCP server. It knows nothing of Sluice."""

import asyncio
import os
import sys

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_openai import ChatOpenAI


async def answer(request: str, url: str, token: str) -> str:
    shop = MultiServerMCPClient(
        {"shop": {"transport": "streamable_http", "url": url, "headers": {"Authorization": f"Bearer {token}"}}}
    )
    agent = create_agent(
        ChatOpenAI(model=os.environ["MODEL"]),
        await shop.get_tools(),
        system_prompt="You refund orders. Look an order up first, and refund what is left of it.",
    )
    state = await agent.ainvoke({"messages": [{"role": "user", "content": request}]})
    return str(state["messages"][-1].text)


if __name__ == "__main__":
    url, token = os.environ.get("MCP_URL", "http://127.0.0.1:8080/mcp"), os.environ.get("MCP_TOKEN", "unused")
    print(asyncio.run(answer(sys.argv[1], url, token)))
