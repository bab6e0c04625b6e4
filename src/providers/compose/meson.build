providers += [['compose', 'container']]

library_sources += files(
  'binds.c',
  'build_context.c',
  'compose.c',
  'file/compose_file.c',
  'file/dockerfile.c',
  'file/keys.c',
  'file/mounts.c',
  'file/service.c',
  'file/source_file.c',
  'file/variables.c',
  'init_spec.c',
  'inventory.c',
  'prepare.c',
  'project.c',
  'provider.c',
  'service_guest.c',
  'workspace_path.c',
)

jobs += {'cordon-compose': {'program': 'dynamic', 'sources': files(
  'helper/compose_cli.c',
  'helper/down.c',
  'helper/generate.c',
  'helper/inspect.c',
  'helper/main.c',
  'helper/networks.c',
  'helper/pause.c',
  'helper/service_exec.c',
  'helper/up.c',
  'helper/utility_container.c',
)}}

jobs += {'cordon-service-init': {'program': 'static', 'sources': files(
  'init/main.c',
)}}
