library_sources += files(
  'authority.c',
)

# The fuzzer and the unit tests link these too.
rewriter_sources = http_reader_sources + files(
  'http/redactor.c',
  'http/request.c',
  'http/response.c',
  'http/rewriter.c',
  'http/websocket.c',
)

jobs += {'cordon-tls': {'program': 'tls', 'sources': rewriter_sources + files(
  'helper/certificates.c',
  'helper/connection.c',
  'helper/main.c',
  'helper/peer.c',
  'helper/warning.c',
)}}
