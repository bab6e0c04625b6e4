common_sources += files(
  'channel.c',
  'dns.c',
  'error_code.c',
  'file_api.c',
  'guest.c',
  'message.c',
  'tree_receive.c',
  'tree_send.c',
  'tunnel.c',
  'tunnel_stream.c',
)
