id: codex
version: 1
description: Codex, with its API, your key as a secret, your settings, a kept login and your caches
program: codex
# Its own sandbox would need --nested, and it can neither update itself here nor reach its analytics.
arguments: [-c, 'sandbox_mode="danger-full-access"', -c, check_for_update_on_startup=false, -c, analytics.enabled=false]
secret:
  - OPENAI_API_KEY?@api.openai.com
  - CODEX_API_KEY?@api.openai.com
# To log in, and to work on a ChatGPT plan.
allow_host: ["auth.openai.com:443", "chatgpt.com:443"]
keep_home: codex
caches: true
settings:
  - ~/.codex/config.toml
  - ~/.codex/AGENTS.md
  - ~/.codex/prompts
  - ~/.agents/skills
env: [OPENAI_BASE_URL]
ttl: { default: 8h, max: 7d }
