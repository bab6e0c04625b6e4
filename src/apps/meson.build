# The parsers of untrusted input, which the unit tests and the fuzzer link too.
server_parser_sources = files('server/connect.c', 'server/multipart.c')

subdir('mcp')
subdir('server/proxy')

front_end_sources = files(
  'common/capture.c',
  'common/report.c',
  'common/say.c',
)

command_sources += front_end_sources + files(
  'cli/allow.c',
  'cli/call.c',
  'cli/canary.c',
  'cli/change_notes.c',
  'cli/change_target.c',
  'cli/changes.c',
  'cli/completion.c',
  'cli/cp.c',
  'cli/doctor.c',
  'cli/execs.c',
  'cli/explain.c',
  'cli/flag_help.c',
  'cli/help.c',
  'cli/homes.c',
  'cli/hosts.c',
  'cli/hub.c',
  'cli/image.c',
  'cli/learn.c',
  'cli/main.c',
  'cli/manual.c',
  'cli/mcp.c',
  'cli/output.c',
  'cli/pause.c',
  'cli/profiles.c',
  'cli/progress.c',
  'cli/receipts.c',
  'cli/run.c',
  'cli/sandboxes.c',
  'cli/serve.c',
  'cli/snapshots.c',
  'cli/steps.c',
  'cli/token.c',
  'cli/verdict.c',
)

server_sources = front_end_sources + server_parser_sources + proxy_parser_sources + http_reader_sources
jobs += {'cordon-server': {'program': 'dynamic', 'sources': server_sources + files(
  'server/access.c',
  'server/attachments.c',
  'server/commands.c',
  'server/e2b.c',
  'server/e2b_files.c',
  'server/e2b_list.c',
  'server/e2b_process.c',
  'server/e2b_sandboxes.c',
  'server/exchange.c',
  'server/fields.c',
  'server/header_rules.c',
  'server/http.c',
  'server/incoming_file.c',
  'server/libmicrohttpd.c',
  'server/listener.c',
  'server/main.c',
  'server/metrics.c',
  'server/provision.c',
  'server/redact.c',
  'server/reply.c',
  'server/request.c',
  'server/routes.c',
  'server/secrets.c',
  'server/storage_quota.c',
  'server/traffic.c',
  'server/transfer.c',
  'server/v1_execs.c',
  'server/v1_files.c',
  'server/v1_host.c',
  'server/v1_output.c',
  'server/v1_sandboxes.c',
  'server/volume_files.c',
  'server/volumes.c',
  'server/websocket.c',
)}}

install_data(meson.project_source_root() / 'docs/openapi.yaml', install_dir: get_option('datadir') / 'cordon')
