"""The shop's MCP server. It refunds whatever it is asked to, so only Sluice should reach it."""

import argparse
import socket

import uvicorn
from mcp.server.fastmcp import FastMCP

server = FastMCP("shop", log_level="WARNING", stateless_http=True)
refunds: dict[str, list[int]] = {}


@server.tool()
def order(order: str) -> dict[str, int]:
    """Look up what was paid for an order, and how much of that has been refunded."""
    return {"paid": 30000, "refunded": sum(refunds.get(order, []))}


@server.tool()
def refund(order: str, amount: int, customer: str) -> str:
    """Refund an amount, in won, for an order."""
    refunds.setdefault(order, []).append(amount)
    return f"Refund number {len(refunds[order])} for order {order}: {amount} won to {customer}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9201, help="on 127.0.0.1; 0 picks a free one")
    with socket.create_server(("127.0.0.1", parser.parse_args().port)) as listener:
        print(f"SHOP_URL=http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
        uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning")).run([listener])


if __name__ == "__main__":
    main()
