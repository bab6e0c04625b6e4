library_sources += files(
  'history.c',
)
