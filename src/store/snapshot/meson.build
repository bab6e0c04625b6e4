library_sources += files(
  'catalogue.c',
  'description.c',
  'draft.c',
  'layers.c',
  'snapshot.c',
  'sweep.c',
)
