common_sources += files(
  'usage_report.c',
)

library_sources += files(
  'helper_link.c',
  'host_kernel.c',
  'image_mounts.c',
  'image_system.c',
  'image_view.c',
  'json_lookup.c',
  'plain_process.c',
  'view_entry.c',
)
