library_sources += files(
  'capture.c',
  'guest_trees.c',
  'history.c',
  'layer_capture.c',
  'machine_capture.c',
  'restore.c',
  'sources.c',
  'stored_policy.c',
)
