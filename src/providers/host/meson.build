providers += [['host', 'none']]

library_sources += files(
  'provider.c',
)
