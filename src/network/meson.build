common_sources += files(
  'socket_relay.c',
)

library_sources += files(
  'connection.c',
  'dial.c',
  'gate.c',
  'namespace.c',
  'outbound.c',
  'proxy.c',
  'publish.c',
  'refusals.c',
  'resolver.c',
  'server_name.c',
  'splicer.c',
)

jobs += {'cordon-lookup': {'program': 'dynamic', 'sources': files(
  'lookup_main.c',
)}}

jobs += {'cordon-splicer': {'program': 'static', 'sources': files(
  'splicer_main.c',
)}}
