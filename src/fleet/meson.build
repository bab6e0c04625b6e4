# The folders, from the bottom up. Each uses only those before it.
library_sources += files(
  # Sandboxes on this host: explaining a plan, starting and destroying.
  'local/create.c',
  'local/destroy.c',
  'local/explain.c',
  'local/explain_paths.c',
  'local/spawn.c',
  # What crosses ssh, and the relay at each end of a link.
  'wire/launch_request.c',
  'wire/link_relay.c',
  # The caller's use of the system's ssh.
  'ssh/call.c',
  'ssh/certificate.c',
  'ssh/deploy.c',
  'ssh/session.c',
  'ssh/settings.c',
  # The host's side of a link.
  'serve/local_policy.c',
  'serve/serve.c',
  'serve/work_folder.c',
  'serve/worker.c',
  'serve/worker_requests.c',
  'serve/worker_snapshots.c',
  'serve/worker_start.c',
  # What this host reports about itself.
  'status/host_fit.c',
  'status/host_load.c',
  'status/host_status.c',
  'status/state_inventory.c',
  # A test of this host's walls.
  'canary/attempts.c',
  'canary/canary.c',
  'canary/checks.c',
  'canary/decoys.c',
  # Choosing a host.
  'placement/host_list.c',
  'placement/placement.c',
  # Putting a query to hosts, and replying to one.
  'query/host_query.c',
  'query/query.c',
  'query/query_reply.c',
  # The caller's side of a sandbox on another host.
  'remote/create.c',
  'remote/destroy.c',
  'remote/launch.c',
  'remote/mirror.c',
  'remote/mirror_sync.c',
  'remote/place.c',
  'remote/refresh.c',
  'remote/remote_snapshots.c',
  'remote/run.c',
  'remote/run_mirror.c',
  'remote/worker_link.c',
  # The operator's reports.
  'telemetry/canary_report.c',
  'telemetry/telemetry.c',
)

jobs += {'cordon-link': {'program': 'dynamic', 'sources': files(
  'ssh/link_main.c',
  'ssh/link_streams.c',
)}}
