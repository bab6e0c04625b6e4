common_sources += files(
  'address.c',
  'buffer.c',
  'error.c',
  'escape_filter.c',
  'json.c',
  'list.c',
  'path.c',
  'pattern.c',
  'progress.c',
  'text.c',
  'timestamp.c',
  'units.c',
)

library_sources += files('words.c')
