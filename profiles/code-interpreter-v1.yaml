id: code-interpreter-v1
version: 1
description: What E2B's code interpreter clients ask for by default, which is the same as base
tier: process
empty_workspace: true
home: /home/user
best_effort_root: true
memory: 2G
cpus: 2
pids: 512
disk: 1G
best_effort_limits: true
ttl:
  default: 5m
  max: 24h
