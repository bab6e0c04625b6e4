library_sources += files(
  'cache_use.c',
  'kept_home.c',
  'placement.c',
  'run_log.c',
)
