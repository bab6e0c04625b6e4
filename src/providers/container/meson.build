providers += [['docker', 'container'], ['podman', 'container'], ['gvisor', 'container']]

library_sources += files(
  'engine.c',
  'engine_address.c',
  'engine_limits.c',
  'inventory.c',
  'leased_folder.c',
  'provider.c',
)

jobs += {'cordon-engine': {'program': 'dynamic', 'sources': files(
  'helper/attach_stream.c',
  'helper/container.c',
  'helper/container_list.c',
  'helper/create_request.c',
  'helper/engine_api.c',
  'helper/engine_info.c',
  'helper/image_pull.c',
  'helper/main.c',
)}}
