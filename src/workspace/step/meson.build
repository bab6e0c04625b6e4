library_sources += files(
  'held.c',
  'quota.c',
  'saved.c',
  'step.c',
)
