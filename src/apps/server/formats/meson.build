# The parsers of untrusted input, which the unit tests and the fuzzer link too.
server_parser_sources = files('connect.c', 'multipart.c')

envd_messages = custom_target(input: 'envd.proto', output: ['envd.pb-c.c', 'envd.pb-c.h'], command: [
  find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'])
envd_parser_sources = files('fields.c', 'gzip.c', 'protobuf.c') + [envd_messages]
# As archives where there are any, so that the helper's other jobs have nothing more to load.
envd_deps = []
foreach name, library : {'libprotobuf-c': 'protobuf-c', 'zlib': 'z'}
  archive = cc.find_library(library, static: true, required: false)
  envd_deps += get_option('static_deps') and archive.found() ? archive : dependency(name)
endforeach
