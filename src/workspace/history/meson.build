common_sources += files(
  'ref_paths.c',
)

library_sources += files(
  'history.c',
  'history_folder.c',
  'lookup.c',
  'object_id.c',
  'objects.c',
  'refs.c',
  'reftable.c',
  'search.c',
  'sha1.c',
  'templates.c',
  'tips.c',
  'work_trees.c',
)
