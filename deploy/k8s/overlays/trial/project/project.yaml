# Written by 'sluice k8s project'. Do not edit.
apiVersion: v1
kind: ConfigMap
metadata:
  name: project
data:
  "7663d0d7e23a-0-contracts_desk.order.v1.toml": "summary = \"Order {order} ({item}) is {status}.\"\n\n[facts]\norder = \"order\"\nitem = \"item\"\nstatus = \"status\"\nparcel = \"parcel\"\n\n[json_schema]\ntype = \"object\"\nrequired = [\"order\", \"item\", \"status\"]\nproperties.status.enum = [\"packing\", \"shipped\", \"delivered\"]\n"
  "7663d0d7e23a-1-okf_routing_rule__complaint.md": "---\ntype: routing_rule\ntitle: Answer a complaint\npriority: 35\nwhen:\n  facts:\n    - path: request.text\n      op: mentions\n      value: [broken, 파손]\nthen:\n  call: complaints\n---\n\nStaff review whatever the complaints agent writes before the customer sees it.\n"
  "7663d0d7e23a-2-okf_routing_rule__help.md": "---\ntype: routing_rule\ntitle: Questions that a help page answers\npriority: 10\nwhen:\n  facts:\n    - path: request.text\n      op: mentions\n      value: [refund, return, shipping, delivery, password, 환불, 반품, 배송, 비밀번호]\nthen:\n  call: help\n---\n\nThe help agent writes its answer word by word, and the user reads along.\n"
  "7663d0d7e23a-3-okf_routing_rule__order.md": "---\ntype: routing_rule\ntitle: Look up an order\npriority: 20\nwhen:\n  facts:\n    - path: request.text\n      op: mentions\n      value: [A-1, my order, 주문]\nthen:\n  call: orders\n---\n\nThe orders agent asks for the order number if the request has none. Its records hold\npersonal data, which the output policy masks.\n"
  "7663d0d7e23a-4-okf_routing_rule__refund-typed.md": "---\ntype: routing_rule\ntitle: Pay a refund that is asked for in words\npriority: 38\nwhen:\n  facts:\n    - path: request.text\n      op: mentions\n      value: [please refund, refund my, refund order, want a refund, 환불해]\nthen:\n  sequence:\n    - id: find\n      call: orders\n    - id: pay\n      call: refunds\n      text: $user.text\n      data: { order: $prev.data.order, amount: $prev.data.price }\n---\n\nThe orders agent finds the order, and asks for its number if it has to. The amount is the order's\nprice, whatever the customer has typed.\n"
  "7663d0d7e23a-5-okf_routing_rule__refund.md": "---\ntype: routing_rule\ntitle: Pay a refund\npriority: 40\nwhen:\n  schema: desk.refund.v1\nthen:\n  call: refunds\n---\n\nThe refunds agent has a side effect, so the task stops until the customer has approved\nthe order and the amount.\n"
  "7663d0d7e23a-6-okf_routing_rule__return.md": "---\ntype: routing_rule\ntitle: Check whether an order can be returned\npriority: 30\nwhen:\n  facts:\n    - { path: request.text, op: mentions, value: [return, 반품] }\n    - { path: request.text, op: contains, value: A-1 }\nthen:\n  sequence:\n    - id: find\n      call: orders\n    - id: check\n      call: returns\n      text: $user.text\n      data: $prev.data_parts\n---\n\nThe returns agent gets the user's words and the order that the first step found.\n"
  "7663d0d7e23a-7-okf_routing_rule__track.md": "---\ntype: routing_rule\ntitle: Track a parcel\npriority: 40\nwhen:\n  schema: desk.track.v1\nthen:\n  call: track\n  data: { parcel: $data.parcel }\n  response_data_schema: desk.parcel.v1\n---\n\nAn application sends `{\"schema\": \"desk.track.v1\", \"parcel\": \"P-7731\"}`, and the carrier's MCP tool answers.\n"
  "7663d0d7e23a-8-orchestrator.toml": "[orchestrator]\nstate_backend = \"postgres\"\nid = \"support-desk\"\nname = \"Support desk\"\ndescription = \"Answers questions about orders, parcels, returns and refunds, in English and Korean.\"\n\n[gateway]\nchat_page = true\n\n# All of these are served by one program: go run ./examples/support-desk/agents\n[agents]\nhelp = { target = \"${DESK_URL:-http://127.0.0.1:9100}/help\", safety = \"read_only\" }\norders = { target = \"${DESK_URL:-http://127.0.0.1:9100}/orders\", safety = \"read_only\", reveal = [\"PHONE_NUMBER\"] }\nreturns = { target = \"${DESK_URL:-http://127.0.0.1:9100}/returns\", safety = \"read_only\" }\n# Staff read each answer to a complaint.\ncomplaints = { target = \"${DESK_URL:-http://127.0.0.1:9100}/complaints\", safety = \"read_only\", review = true }\ntrack = { target = \"mcp:carrier/track_parcel\", safety = \"read_only\" }\n\n# A refund is paid only once the customer has approved it, and above 50 dollars staff too.\n[agents.refunds]\ntarget = \"${DESK_URL:-http://127.0.0.1:9100}/refunds\"\nsafety = \"side_effecting\"\napproval.prompt = { en = \"Refund ${amount} for order {order}?\", ko = \"{order} 주문 {amount}달러를 환불할까요?\" }\napproval.tiers = [\n  { when = { path = \"input.amount\", op = \"gt\", value = 50 }, approvers = [\"user\", \"staff\"] },\n  { approvers = [\"user\"] },\n]\n\n[mcp.carrier]\nurl = \"${DESK_URL:-http://127.0.0.1:9100}/mcp\"\n\n# A card or phone number becomes a placeholder before any agent or store sees it. Only the orders\n# agent is given phone numbers. The shadow counts what a policy for names would mask.\n[guardrails.input]\nid = \"requests\"\npii_action = \"tokenize\"\nshadow = \"names\"\n\n# An answer leaves word by word, as soon as no detector can still match across it.\n[guardrails.output]\nid = \"answers\"\npii_action = \"mask\"\nmode = \"stream\"\nrelease = \"eager\"\n\n# A request that no rule in okf/ matches goes to this controller, the only thing here\n# that needs a model. Any OpenAI-compatible server will do.\n[models.desk]\nbase_url = \"${DESK_MODEL_URL}\"\nmodel = \"local\"\ntemperature = 0.0\n\n# The controller knows the orders that a conversation has looked up, even by a rule, and\n# keeps what a customer asks it to remember.\n[work_memory]\nenabled = true\n\n[user_memory]\nmode = \"explicit\"\n\n[agentic.desk]\nmodel = \"desk\"\nprompt = \"desk\"\nwork_memory_context = \"latest\"\n\n[agentic.desk.tools.help]\nsafety = \"read_only\"\ninput = \"conversation\"\ncompletion = \"passthrough\"\n\n[agentic.desk.tools.orders]\nsafety = \"read_only\"\ninput = \"conversation\"\nresponse_data_schema = \"desk.order.v1\"\n\n[agentic.desk.tools.track]\nsafety = \"read_only\"\n\n# 'make deploy-files' adds this to the support desk's orchestrator.toml, and sets its\n# state_backend to \"postgres\". 'sluice k8s secrets --trial' generates both tokens.\n[[auth.tokens]]\ntoken_env = \"USER_TOKEN\"\nuser = \"visitor\"\n\n[[auth.tokens]]\ntoken_env = \"STAFF_TOKEN\"\nuser = \"staff\"\nroles = [\"reviewer\"]\n"
  "7663d0d7e23a-9-policies_answers.toml": "[sensitive_info]\ntypes = \"all\"\nregions = [\"KR\", \"US\"]\nallow = [\"help@shop.example\"]\n"
  "7663d0d7e23a-10-policies_names.toml": "[sensitive_info]\ntypes = [\"PERSON\", \"STREET_ADDRESS\"]\n"
  "7663d0d7e23a-11-policies_requests.toml": "packs = [\"injection\"]\n\n[sensitive_info]\ntypes = [\"CREDIT_CARD\", \"KR_RRN\", \"PHONE_NUMBER\"]\n\n[refusals]\ndefault = \"I can't help with that. I can answer questions about orders, parcels, returns and refunds.\"\n"
  "7663d0d7e23a-12-prompts_desk.md": "You run the support desk of a small online shop. Answer in the customer's language, in two or three sentences.\n\nLook things up before you answer, and say so when you found nothing. An order number looks like A-1001.\nTo say where an order's parcel is, look the order up first and then track its parcel.\n"
binaryData:
---
apiVersion: batch/v1
kind: Job
metadata:
  name: apply
spec:
  template:
    spec:
      volumes:
        - name: project
          configMap:
            items:
              - {key: "7663d0d7e23a-0-contracts_desk.order.v1.toml", path: "contracts/desk.order.v1.toml"}
              - {key: "7663d0d7e23a-1-okf_routing_rule__complaint.md", path: "okf/routing_rule__complaint.md"}
              - {key: "7663d0d7e23a-2-okf_routing_rule__help.md", path: "okf/routing_rule__help.md"}
              - {key: "7663d0d7e23a-3-okf_routing_rule__order.md", path: "okf/routing_rule__order.md"}
              - {key: "7663d0d7e23a-4-okf_routing_rule__refund-typed.md", path: "okf/routing_rule__refund-typed.md"}
              - {key: "7663d0d7e23a-5-okf_routing_rule__refund.md", path: "okf/routing_rule__refund.md"}
              - {key: "7663d0d7e23a-6-okf_routing_rule__return.md", path: "okf/routing_rule__return.md"}
              - {key: "7663d0d7e23a-7-okf_routing_rule__track.md", path: "okf/routing_rule__track.md"}
              - {key: "7663d0d7e23a-8-orchestrator.toml", path: "orchestrator.toml"}
              - {key: "7663d0d7e23a-9-policies_answers.toml", path: "policies/answers.toml"}
              - {key: "7663d0d7e23a-10-policies_names.toml", path: "policies/names.toml"}
              - {key: "7663d0d7e23a-11-policies_requests.toml", path: "policies/requests.toml"}
              - {key: "7663d0d7e23a-12-prompts_desk.md", path: "prompts/desk.md"}
