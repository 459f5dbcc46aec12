// A model that speaks three APIs and is not ours. It prints its address, and answers until it is ended.
import { LLMock } from "@copilotkit/aimock";

const mock = new LLMock({ host: "127.0.0.1", port: 0, chunkSize: 7, strict: true, logLevel: "silent" });
const usage = { prompt_tokens: 30, completion_tokens: 7, total_tokens: 37, input_tokens: 30, output_tokens: 7 };
const verdict = (violation) => JSON.stringify({ violation, confidence: 1, reason: "So.", values: [] });
const on = (match, response) => mock.addFixture({ match, response: { usage, ...response } });

on({ systemMessage: "insults", userMessage: "you fool" }, { content: verdict(true) });
on({ systemMessage: "insults" }, { content: verdict(false) });
on({ toolResultContains: "A-17" }, { content: "주문 A-17은 배송 중입니다." });
on(
  { userMessage: "my order", toolName: "orders" },
  {
    reasoning: "I should look it up.",
    content: "One moment.",
    toolCalls: [{ name: "orders", arguments: '{"text": "주문 A-17"}' }],
  },
);
on(
  { systemMessage: "Be brief.", userMessage: "hello" },
  { reasoning: "A greeting.", content: "안녕하세요. Write to kim@example.com today.\nGoodbye." },
);

console.log(`URL=${await mock.start()}`);
