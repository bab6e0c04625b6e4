common_sources += files('log.c')

library_sources += files(
  'recording.c',
  'recording_held.c',
  'recording_report.c',
)
