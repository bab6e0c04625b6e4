# What the proxy reads and writes, as functions of bytes. The fuzzer links them too.
proxy_parser_sources = files('http_fields.c', 'inward.c', 'outward.c', 'target.c')
