common_sources += files(
  'audit.c',
  'listed_paths.c',
  'planted_files.c',
  'record.c',
  'search.c',
  'set_aside.c',
  'state.c',
)

jobs += {'cordon-audit': {'program': 'static', 'sources': files('main.c')}}
