"""The shop of the tutorial and the recipes: a REST API that needs only Python, and knows nothing of Sluice.

It pays whatever it is asked to, as often as it is asked, and prints each payment.
"""

import argparse
import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

LAST_ORDER = {"order": "A-1001", "item": "kettle", "amount": 39000}
PARCELS = {"010-2345-6789": "The parcel is in Daejeon."}
HELP = {
    "refund": "A refund reaches your card within 5 days.",
    "shipping": "Shipping within Korea is free.",
}


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/last-order":
            self.reply(LAST_ORDER)  # Every customer has bought the same kettle.
        elif url.path == "/parcels":
            self.reply(PARCELS.get(query.get("phone", ""), "There is no parcel for that number."))
        elif url.path == "/help":
            self.reply({"passages": [text for topic, text in HELP.items() if topic in query.get("q", "").lower()]})
        else:
            self.reply("There is no such path.", HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/refunds":
            self.reply("There is no such path.", HTTPStatus.NOT_FOUND)
            return
        try:
            refund = json.loads(body)
            customer, order, amount = refund["customer"], refund["order"], refund["amount"]
        except (ValueError, KeyError, TypeError):
            self.reply("A refund needs a customer, an order and an amount.", HTTPStatus.BAD_REQUEST)
            return
        print(f"Paid {amount} won to {customer} for {order}", flush=True)
        if self.headers.get("Accept-Language", "").startswith("ko"):
            self.reply(f"{order} 주문 {amount}원을 환불했습니다.")
        else:
            self.reply(f"Refunded {amount} won for order {order}.")

    def reply(self, value: object, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_: object) -> None:
        """Logs no request, since a query may hold a phone number."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000, help="on 127.0.0.1; 0 picks a free one")
    with ThreadingHTTPServer(("127.0.0.1", parser.parse_args().port), Shop) as server:
        print(f"SHOP_URL=http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
