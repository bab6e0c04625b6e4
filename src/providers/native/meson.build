providers += [['native', 'process']]

library_sources += files(
  'device_copies.c',
  'host_identity.c',
  'init_process.c',
  'nested.c',
  'overlay_mount.c',
  'provider.c',
  'root_mounts.c',
  'tmpfs.c',
)
