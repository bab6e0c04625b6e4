providers += [['docker', 'container'], ['podman', 'container'], ['gvisor', 'container']]

library_sources += files(
  'engine_address.c',
  'engine_link.c',
  'inventory.c',
  'provider.c',
)

jobs += {'cordon-engine': {'program': 'dynamic', 'sources': files(
  'helper/api.c',
  'helper/attach_stream.c',
  'helper/container.c',
  'helper/control.c',
  'helper/engine_info.c',
  'helper/image.c',
  'helper/list.c',
  'helper/main.c',
  'helper/mount_sources.c',
  'helper/request.c',
)}}
