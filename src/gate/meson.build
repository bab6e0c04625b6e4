core_sources += files('connection.c', 'dial.c', 'gate.c', 'hello.c', 'namespace.c', 'outbound.c', 'proxy.c',
                      'publish.c', 'splicer.c', 'refusals.c', 'relay.c', 'resolver.c')
core_sources += files('segments.c')
standalone_sources += files('segments.c')

companions += {'cordon-lookup': {'sources': files('lookup/main.c')},
               'cordon-splicer': {'sources': files('splicer/main.c', 'relay.c'), 'standalone': true}}

# The guest's half of the gate.
egress_sources = files('../guest/handshakes.c', '../guest/own_network.c', '../guest/published_ports.c',
                       '../guest/tcp_state.c')
