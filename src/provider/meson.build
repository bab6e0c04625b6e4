core_sources += files('bare.c', 'bubblewrap.c', 'cargo.c', 'choice.c', 'common.c', 'container.c', 'device_copies.c',
                      'engine_address.c', 'engine_link.c', 'host.c', 'hull.c', 'identity.c', 'image_view.c',
                      'landlock.c', 'layout.c',
                      'native.c', 'overlay.c', 'registry.c', 'root.c', 'tmpfs.c', 'kubernetes.c', 'vm.c')
