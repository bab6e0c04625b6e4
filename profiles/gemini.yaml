id: gemini
version: 1
description: Gemini CLI, with its API, your key as a secret, your settings, a kept login and your caches
program: gemini
secret:
  - GEMINI_API_KEY?@generativelanguage.googleapis.com
# To log in, and to work on a Google account.
allow_host: ["oauth2.googleapis.com:443", "www.googleapis.com:443", "cloudcode-pa.googleapis.com:443"]
keep_home: gemini
caches: true
settings:
  - ~/.gemini/settings.json
  - ~/.gemini/GEMINI.md
  - ~/.gemini/commands
  - ~/.gemini/policies
  - ~/.gemini/skills
  - ~/.agents/skills
env:
  - GEMINI_MODEL
  - GOOGLE_CLOUD_PROJECT
  - GOOGLE_GEMINI_BASE_URL
  # A login shows its link and asks for the code.
  - NO_BROWSER=true
  # Its own sandbox would need a container engine.
  - GEMINI_SANDBOX=false
ttl: { default: 8h, max: 7d }
