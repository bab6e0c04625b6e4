common_sources += files(
  'cancel.c',
  'cleaner.c',
  'cleaner_process.c',
  'clock.c',
  'draft.c',
  'file.c',
  'fork_guard.c',
  'helper.c',
  'locate.c',
  'loop.c',
  'places.c',
  'process_tree.c',
  'program.c',
  'pump.c',
  'report_file.c',
  'socket.c',
  'socket_file.c',
  'socket_options.c',
  'sweep.c',
  'tree_size.c',
  'wait.c',
)

dynamic_helper_sources += files('libcurl.c', 'library.c')

jobs += {'cordon-cleaner': {'program': 'static', 'sources': []}} # cleaner_process.c, which is forked too

subdir(host_machine.system())
