id: claude
version: 1
description: Claude Code, with its API, your key as a secret, your settings, a kept login and your caches
program: claude
secret:
  - ANTHROPIC_API_KEY?@api.anthropic.com
  - ANTHROPIC_AUTH_TOKEN?@api.anthropic.com
  - CLAUDE_CODE_OAUTH_TOKEN?@api.anthropic.com
# To log in.
allow_host: ["platform.claude.com:443", "claude.ai:443"]
keep_home: claude
caches: true
settings:
  - ~/.claude/settings.json
  - ~/.claude/keybindings.json
  - ~/.claude/CLAUDE.md
  - ~/.claude/agents
  - ~/.claude/commands
  - ~/.claude/hooks
  - ~/.claude/output-styles
  - ~/.claude/rules
  - ~/.claude/skills
  # Installers keep skills here, and link to them.
  - ~/.agents/skills
env:
  - ANTHROPIC_BASE_URL
  - ANTHROPIC_MODEL
  # It cannot update itself here, and its telemetry goes to other hosts.
  - CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
  # Root may then skip the permission prompts too.
  - IS_SANDBOX=1
ttl: { default: 8h, max: 7d }
