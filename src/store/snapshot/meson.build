library_sources += files(
  'catalogue.c',
  'description.c',
  'draft.c',
  'layers.c',
  'own_files.c',
  'snapshot.c',
  'sweep.c',
)
