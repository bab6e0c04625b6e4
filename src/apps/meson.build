subdir('mcp')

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

subdir('server')
