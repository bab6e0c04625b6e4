# The parsers of untrusted input, which the fuzzer links too.
mcp_parser_sources = files('rpc.c', 'tools.c')

command_sources += mcp_parser_sources + files(
  'change_tools.c',
  'command_tools.c',
  'excerpt.c',
  'file_tools.c',
  'serve.c',
  'session.c',
)
