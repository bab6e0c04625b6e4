library_sources += files(
  'held.c',
  'listing.c',
  'quota.c',
  'saved.c',
  'step.c',
)
