fuzz_sources = files('answer.c', 'bodies.c', 'channel.c', 'compose.c', 'documents.c', 'fuzz.c', 'git.c', 'mcp.c',
                     'network.c', 'policy.c', 'receipt.c', 'terminal.c', 'tree.c', 'tunnel.c')
fuzz_sources += files('broker.c', 'guard.c', 'registries.c', '../../src/guest/linux/calls/target.c')
fuzz_sources += files('rewriter.c') + rewriter_sources
fuzz_sources += files('proxy.c') + proxy_parser_sources
fuzz_sources += files('learn.c', 'ssh.c')
fuzz_sources += files('envd.c') + envd_parser_sources
fuzz_sources += mcp_parser_sources + server_parser_sources

executable('fuzz_replay', fuzz_sources, 'replay.c', dependencies: [core_dep, rewriter_deps, envd_deps])

# `make fuzz` builds this one alone, with everything instrumented.
if cc.get_id() == 'clang'
  executable('fuzzer', fuzz_sources, dependencies: [core_dep, rewriter_deps, envd_deps], link_args: '-fsanitize=fuzzer',
             build_by_default: false)
endif
