library_sources += files(
  'cache_kinds.c',
  'caches.c',
)
