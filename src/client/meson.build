library_sources += files(
  'command.c',
  'exec.c',
  'file_api.c',
  'host_link.c',
  'inherit.c',
  'outcome.c',
  'keeper_watchdog.c',
  'receipt.c',
  'result.c',
  'sandbox.c',
  'sandbox_execs.c',
  'summary.c',
)
