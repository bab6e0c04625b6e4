common_sources += files(
  'channel.c',
  'command.c',
  'denial.c',
  'dns.c',
  'error_code.c',
  'file_api.c',
  'guard.c',
  'path_rules.c',
  'learn.c',
  'limit_watch.c',
  'message.c',
  'setup.c',
  'tree_receive.c',
  'tree_send.c',
  'tunnel.c',
  'tunnel_streams.c',
)

library_sources += files('tunnel_checkpoint.c')
