id: build
version: 1
description: An offline build or test run in the workspace, with room for compilers
memory: 8G
pids: 4096
best_effort_limits: true
timeout: 1h
max_output: 256M
env:
  CI: "true"
ttl:
  default: 2h
  max: 12h
