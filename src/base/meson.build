common_sources += files(
  'address.c',
  'buffer.c',
  'error.c',
  'escape_filter.c',
  'json.c',
  'list.c',
  'path.c',
  'path_words.c',
  'pattern.c',
  'progress.c',
  'screen_state.c',
  'text.c',
  'timestamp.c',
  'units.c',
  'words.c',
)

# Only for the programs that link llhttp.
http_reader_sources = files('http_reader.c')
