# Written by 'sluice k8s project'. Do not edit.
apiVersion: v1
kind: ConfigMap
metadata:
  name: project
data:
  "0053d5f032c5-0-okf_routing_rule__everything.md": "---\ntype: routing_rule\ntitle: Send everything to the assistant\nthen:\n  call: assistant\n---\n\nA rule with no `when` matches every request. Add rules with a higher `priority` beside it.\n"
  "0053d5f032c5-1-orchestrator.toml": "[orchestrator]\nid = \"starter\"\n\n# A page to talk to the project in a browser. `sluice up` prints its link.\n[gateway]\nchat_page = true\n\n# The children that rules may call. `sluice up` serves sluice-echo itself, which repeats\n# what it is sent. Put the URL of your own A2A agent in its place.\n[agents]\nassistant = { target = \"registry:sluice-echo\", safety = \"read_only\" }\n\n# policies/requests.toml is applied before anything is routed or stored. A value becomes a placeholder such\n# as <PHONE_NUMBER_1>. Only an agent with reveal = [\"PHONE_NUMBER\"] is given the number itself.\n[guardrails.input]\nid = \"requests\"\npii_action = \"tokenize\"\n\n# policies/answers.toml is applied before anything reaches the user.\n[guardrails.output]\nid = \"answers\"\npii_action = \"mask\"\n"
  "0053d5f032c5-2-policies_answers.toml": "# Take a type out of this policy, and users get their own values of it back in answers.\n[sensitive_info]\ntypes = \"all\"\n"
  "0053d5f032c5-3-policies_requests.toml": "# Blocks attempts to override an agent's instructions, in English and Korean.\npacks = [\"injection\"]\n\n[sensitive_info]\ntypes = \"all\"\n\n# Without a sentence of your own, a refusal is in the user's language.\n# [refusals]\n# default = \"I can't help with that.\"\n"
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
              - {key: "0053d5f032c5-0-okf_routing_rule__everything.md", path: "okf/routing_rule__everything.md"}
              - {key: "0053d5f032c5-1-orchestrator.toml", path: "orchestrator.toml"}
              - {key: "0053d5f032c5-2-policies_answers.toml", path: "policies/answers.toml"}
              - {key: "0053d5f032c5-3-policies_requests.toml", path: "policies/requests.toml"}
