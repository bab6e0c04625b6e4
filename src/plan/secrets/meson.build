library_sources += files(
  'secret_list.c',
)
