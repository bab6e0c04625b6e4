core_sources += files('binds.c', 'compose.c', 'context.c', 'door.c', 'file/dockerfile.c', 'file/keys.c', 'file/mounts.c',
                      'file/service.c', 'file/stack.c', 'file/variables.c', 'mount_table.c', 'orders.c', 'paths.c',
                      'project.c', 'provider.c', 'stale.c')

companions += {
  'cordon-compose': {
    'sources': files('runner/chore.c', 'runner/down.c', 'runner/generate.c', 'runner/inspect.c', 'runner/main.c',
                     'runner/networks.c', 'runner/tool.c', 'runner/up.c', '../engine/api.c', '../engine/control.c',
                     '../engine/image.c', '../engine/relay.c', '../engine/traits.c'),
    'deps': [dependency('libcurl')],
  },
  'cordon-service-init': {'sources': files('init/main.c', 'mount_table.c'), 'standalone': true},
}
