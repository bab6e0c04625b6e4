# The parsers of untrusted input, which the unit tests and the fuzzer link too.
server_parser_sources = files('server/connect.c', 'server/multipart.c')

envd_messages = custom_target(input: 'server/envd.proto', output: ['envd.pb-c.c', 'envd.pb-c.h'], command: [
  find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@/server', '--c_out=@OUTDIR@', '@INPUT@'])
envd_parser_sources = files('server/fields.c', 'server/gzip.c', 'server/protobuf.c') + [envd_messages]
# As archives where there are any, so that the helper's other jobs have nothing more to load.
envd_deps = []
foreach name, library : {'libprotobuf-c': 'protobuf-c', 'zlib': 'z'}
  archive = cc.find_library(library, static: true, required: false)
  envd_deps += get_option('static_deps') and archive.found() ? archive : dependency(name)
endforeach

subdir('mcp')
subdir('server/interpreter')
subdir('server/proxy')
subdir('server/templates')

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

server_sources = envd_parser_sources + front_end_sources + server_parser_sources + proxy_parser_sources + http_reader_sources
server_sources += interpreter_sources + template_sources
jobs += {'cordon-server': {'program': 'dynamic', 'sources': server_sources + files(
  'server/access.c',
  'server/attachments.c',
  'server/commands.c',
  'server/connect_call.c',
  'server/e2b.c',
  'server/e2b_files.c',
  'server/e2b_lifecycle.c',
  'server/e2b_list.c',
  'server/e2b_metrics.c',
  'server/e2b_network.c',
  'server/e2b_process.c',
  'server/e2b_sandboxes.c',
  'server/e2b_snapshots.c',
  'server/e2b_template_builds.c',
  'server/e2b_template_list.c',
  'server/e2b_template_tags.c',
  'server/envd_ending.c',
  'server/envd_metadata.c',
  'server/envd_watch.c',
  'server/exchange.c',
  'server/forks.c',
  'server/header_rules.c',
  'server/http.c',
  'server/idempotency.c',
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
  'server/signed_url.c',
  'server/snapshots.c',
  'server/storage_quota.c',
  'server/template_base.c',
  'server/template_builder.c',
  'server/template_launch.c',
  'server/template_ready.c',
  'server/template_shell.c',
  'server/template_steps.c',
  'server/template_uploads.c',
  'server/traffic.c',
  'server/transfer.c',
  'server/v1_execs.c',
  'server/v1_files.c',
  'server/v1_host.c',
  'server/v1_output.c',
  'server/v1_sandboxes.c',
  'server/v1_snapshots.c',
  'server/volume_files.c',
  'server/volumes.c',
  'server/watcher_table.c',
  'server/websocket.c',
)}}

install_data(meson.project_source_root() / 'docs/openapi.yaml', install_dir: get_option('datadir') / 'cordon')
