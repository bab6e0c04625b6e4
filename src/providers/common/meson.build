library_sources += files(
  'host_kernel.c',
  'image_mounts.c',
  'image_view.c',
  'plain_process.c',
)
