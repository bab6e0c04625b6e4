library_sources += files(
  'kept_home.c',
  'placement.c',
  'run_log.c',
)
