common_sources += files(
  'socket_relay.c',
)

library_sources += files(
  'dial.c',
  'gate.c',
  'gate_checkpoint.c',
  'gate_connection.c',
  'gate_context.c',
  'gate_messages.c',
  'host_learning.c',
  'injector.c',
  'outbound.c',
  'proxy.c',
  'publish.c',
  'questions.c',
  'refusals.c',
  'resolver.c',
  'revocation.c',
  'splicer.c',
  'tls_hello.c',
)

jobs += {'cordon-lookup': {'program': 'dynamic', 'sources': files(
  'lookup_main.c',
)}}

jobs += {'cordon-splicer': {'program': 'static', 'sources': files(
  'splicer_main.c',
)}}

subdir('secrets')

subdir('unix')
