common_sources += files(
  'guard.c',
)
