subdir('formats')
subdir('proxy')
subdir('interpreter')
subdir('templates')

server_sources = front_end_sources + server_parser_sources + envd_parser_sources + proxy_parser_sources
server_sources += http_reader_sources + interpreter_sources + template_sources

# A request, its answer, and the list of handlers.
server_sources += files(
  'core/connect_call.c',
  'core/envd_ending.c',
  'core/libmicrohttpd.c',
  'core/reply.c',
  'core/request.c',
  'core/signed_url.c',
)

# What a token keeps: volumes, secrets and snapshots, within its quota.
server_sources += files(
  'storage/attachments.c',
  'storage/e2b_snapshots.c',
  'storage/header_rules.c',
  'storage/incoming_file.c',
  'storage/secrets.c',
  'storage/snapshots.c',
  'storage/storage_quota.c',
  'storage/volume_files.c',
  'storage/volumes.c',
)

# What both APIs do with a sandbox: find, make, describe, run commands, and move files.
server_sources += files(
  'sandboxes/access.c',
  'sandboxes/commands.c',
  'sandboxes/e2b.c',
  'sandboxes/envd_metadata.c',
  'sandboxes/provision.c',
  'sandboxes/redact.c',
  'sandboxes/traffic.c',
  'sandboxes/transfer.c',
)

# E2B's template builds, and sandboxes from them.
server_sources += files(
  'builder/e2b_template_builds.c',
  'builder/e2b_template_list.c',
  'builder/e2b_template_tags.c',
  'builder/template_base.c',
  'builder/template_builder.c',
  'builder/template_launch.c',
  'builder/template_ready.c',
  'builder/template_shell.c',
  'builder/template_steps.c',
  'builder/template_uploads.c',
)

# The way to a sandbox's own ports.
server_sources += files(
  'ports/exchange.c',
  'ports/websocket.c',
)

# E2B's control API.
server_sources += files(
  'e2b/e2b_lifecycle.c',
  'e2b/e2b_list.c',
  'e2b/e2b_metrics.c',
  'e2b/e2b_network.c',
  'e2b/e2b_sandboxes.c',
  'e2b/idempotency.c',
)

# E2B's calls to one sandbox.
server_sources += files(
  'envd/e2b_files.c',
  'envd/e2b_process.c',
  'envd/envd_watch.c',
  'envd/watcher_table.c',
)

# The native API.
server_sources += files(
  'v1/v1_execs.c',
  'v1/v1_files.c',
  'v1/v1_host.c',
  'v1/v1_output.c',
  'v1/v1_sandboxes.c',
  'v1/v1_snapshots.c',
)

# The listener and the routes.
server_sources += files(
  'forks.c',
  'http.c',
  'listener.c',
  'main.c',
  'metrics.c',
  'routes.c',
)

jobs += {'cordon-server': {'program': 'dynamic', 'sources': server_sources}}

install_data(meson.project_source_root() / 'docs/openapi.yaml', install_dir: get_option('datadir') / 'cordon')
