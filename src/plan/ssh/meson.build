library_sources += files(
  'config_line.c',
  'settings.c',
)
