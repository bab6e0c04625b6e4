guest_sources = files('confine.c', 'egress.c', 'files.c', 'files_serve.c', 'files_watch.c', 'listeners.c', 'main.c',
                      'notify.c', 'reaper.c', 'renames.c', 'scheduling.c', 'seeds.c', 'setid.c', 'shared_ports.c',
                      'slot.c', 'slots.c', 'socketcall.c', 'splices.c', 'start.c', 'stub_resolver.c', 'unsaved.c')
guest_sources += egress_sources
companions += {'cordon-guest': {'sources': guest_sources, 'standalone': true}}
