providers += [['native', 'process']]

library_sources += files(
  'cache_mounts.c',
  'cache_overlays.c',
  'device_copies.c',
  'host_identity.c',
  'init_process.c',
  'layer_mounts.c',
  'nested.c',
  'overlay_mount.c',
  'private_root.c',
  'private_root_mounts.c',
  'provider.c',
  'root_mounts.c',
  'snapshots.c',
  'tmpfs.c',
)
