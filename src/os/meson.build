common_sources += files(
  'cleaner/cleaner.c',
  'clock.c',
  'discard.c',
  'draft.c',
  'file.c',
  'helper.c',
  'locate.c',
  'loop.c',
  'places.c',
  'program.c',
  'pump.c',
  'report_file.c',
  'thread.c',
  'wait.c',
  'xattr.c',
)

static_sources += files(
  'cleaner/scratch.c',
)

dynamic_helper_sources += files(
  'libcurl.c',
  'library.c',
)

jobs += {'cordon-cleaner': {'program': 'static', 'sources': files(
  'cleaner/end_guest.c',
  'cleaner/main.c',
)}}

subdir('linux')
