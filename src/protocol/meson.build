common_sources += files(
  'channel.c',
  'command.c',
  'dns.c',
  'error_code.c',
  'file_api.c',
  'limit_watch.c',
  'message.c',
  'setup.c',
  'tree_receive.c',
  'tree_send.c',
  'tunnel.c',
  'tunnel_streams.c',
)
