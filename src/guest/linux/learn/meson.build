guest_sources += files(
  'calls.c',
  'copies.c',
  'known_paths.c',
  'learner_link.c',
  'mentions.c',
  'programs.c',
  'walk.c',
)
