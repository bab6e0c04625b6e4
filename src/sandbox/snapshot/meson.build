library_sources += files(
  'capture.c',
  'history.c',
  'restore.c',
  'sources.c',
  'stored_policy.c',
)
