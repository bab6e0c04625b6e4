id: opencode
version: 1
description: opencode, with the main APIs, your keys as secrets, your settings, a kept login and your caches
program: opencode
secret:
  - OPENCODE_API_KEY?@opencode.ai
  - ANTHROPIC_API_KEY?@api.anthropic.com
  - OPENAI_API_KEY?@api.openai.com
  - GEMINI_API_KEY?@generativelanguage.googleapis.com
  - GOOGLE_GENERATIVE_AI_API_KEY?@generativelanguage.googleapis.com
  - OPENROUTER_API_KEY?@openrouter.ai
# Its list of models.
allow_host: ["models.opencode.ai:443"]
keep_home: opencode
caches: true
settings:
  - ~/.config/opencode/opencode.json
  - ~/.config/opencode/opencode.jsonc
  - ~/.config/opencode/tui.json
  - ~/.config/opencode/AGENTS.md
  - ~/.config/opencode/agents
  - ~/.config/opencode/commands
  - ~/.config/opencode/skills
  - ~/.config/opencode/themes
  - ~/.agents/skills
env:
  # It cannot update itself here.
  - OPENCODE_DISABLE_AUTOUPDATE=true
ttl: { default: 8h, max: 7d }
