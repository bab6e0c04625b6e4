# The parsers of untrusted input, which the fuzzer links too.
mcp_parser_sources = files(
  'arguments.c',
  'raw_json.c',
  'revision.c',
  'rpc.c',
  'shell_state.c',
  'text_edit.c',
  'tools.c',
)

command_sources += mcp_parser_sources + files(
  'change_tools.c',
  'command_output.c',
  'command_tools.c',
  'commands.c',
  'excerpt.c',
  'file_tools.c',
  'instructions.c',
  'methods.c',
  'request.c',
  'result_notes.c',
  'search_tool.c',
  'serve.c',
  'shell.c',
)
