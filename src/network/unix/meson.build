common_sources += files(
  'agent_filter.c',
  'agent_request.c',
  'stream.c',
)

library_sources += files(
  'forwarder.c',
)

jobs += {'cordon-sockets': {'program': 'static', 'sources': files(
  'forwarder_main.c',
)}}
