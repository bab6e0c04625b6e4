id: base
version: 1
description: The server's default, with an empty /home/user as home and workspace, and no network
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
