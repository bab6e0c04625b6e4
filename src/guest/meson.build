guest_sources += files(
  'command_spawn.c',
  'denial_reports.c',
  'egress.c',
  'file_description.c',
  'file_account.c',
  'file_operations.c',
  'file_workers.c',
  'folder_rebuild.c',
  'freezing.c',
  'handshakes.c',
  'initial_files.c',
  'limit_watchdog.c',
  'listeners.c',
  'main.c',
  'slot.c',
  'slots.c',
  'stub_resolver.c',
  'trust_files.c',
  'unsaved_scan.c',
)

guest_sources += files(
  'linux/any_port.c',
  'linux/calls/caller.c',
  'linux/calls/notify.c',
  'linux/calls/request.c',
  'linux/calls/target.c',
  'linux/confine.c',
  'linux/domain.c',
  'linux/file_watch.c',
  'linux/intercept.c',
  'linux/nested.c',
  'linux/new_mounts.c',
  'linux/program.c',
  'linux/published_ports.c',
  'linux/refused_calls.c',
  'linux/renames.c',
  'linux/scheduling.c',
  'linux/setid.c',
  'linux/shared_ports.c',
  'linux/socketcall.c',
  'linux/splices.c',
)

subdir('linux/accounts')
subdir('linux/broker')
subdir('linux/learn')
