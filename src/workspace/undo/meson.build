common_sources += files('log.c')

library_sources += files(
  'recording.c',
)
