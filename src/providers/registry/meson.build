library_sources += files(
  'choice.c',
  'registry.c',
)
