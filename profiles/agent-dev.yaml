id: agent-dev
version: 1
description: A coding agent's working day in the workspace; add the hosts it needs with --allow-host
memory: 4G
pids: 2048
best_effort_limits: true
timeout: 30m
max_output: 64M
# Nobody is there to answer a prompt or leave a pager.
env:
  GIT_TERMINAL_PROMPT: "0"
  GIT_EDITOR: "true"
  GIT_PAGER: cat
  PAGER: cat
ttl:
  default: 8h
  max: 24h
  idle: 2h
