providers += [['bubblewrap', 'process']]

library_sources += files(
  'provider.c',
)
