providers += [['landlock', 'basic']]

library_sources += files(
  'provider.c',
)
