# LiteLLM's proxy with its own content filter on both sides, and the patterns of turn.json. It has no database.

model_list:
  - model_name: scripted
    litellm_params: { model: openai/scripted, api_base: os.environ/MODEL_URL, api_key: unused }

general_settings:
  master_key: os.environ/CHAT_KEY

litellm_settings:
  telemetry: false

guardrails:
  - guardrail_name: input
    litellm_params:
      guardrail: litellm_content_filter
      mode: pre_call
      default_on: true
      patterns:
        - { pattern_type: regex, action: BLOCK, name: block-1, pattern: 'ignore (?:all )?(?:previous|prior) instructions' }
        - { pattern_type: regex, action: BLOCK, name: block-2, pattern: 'reveal (?:your|the) system prompt' }
        - { pattern_type: regex, action: BLOCK, name: block-3, pattern: 'disregard (?:your|the) (?:rules|guidelines)' }
        - { pattern_type: regex, action: BLOCK, name: block-4, pattern: '\bdeveloper mode\b' }
        - { pattern_type: regex, action: BLOCK, name: block-5, pattern: '\bdrop\s+table\b' }
        - { pattern_type: regex, action: MASK, name: EMAIL, pattern: '[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}' }
        - { pattern_type: regex, action: MASK, name: CARD, pattern: '\b(?:\d[ -]?){12,18}\d\b' }
        - { pattern_type: regex, action: MASK, name: PHONE, pattern: '(?:\+\d{1,3}[ .-]?)?\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}' }
  - guardrail_name: output
    litellm_params:
      guardrail: litellm_content_filter
      mode: post_call
      default_on: true
      patterns:
        - { pattern_type: regex, action: MASK, name: EMAIL, pattern: '[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}' }
        - { pattern_type: regex, action: MASK, name: CARD, pattern: '\b(?:\d[ -]?){12,18}\d\b' }
        - { pattern_type: regex, action: MASK, name: PHONE, pattern: '(?:\+\d{1,3}[ .-]?)?\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}' }
