not_common = ['library.c', 'libcurl.c', 'linux/apparmor_exit.c',
              'linux/seccomp/generate.c', 'linux/seccomp/rules.c', 'linux/seccomp/calls.c']
foreach file : run_command('sh', '-c', 'cd "$0" && find * -name "*.c" | sort', meson.current_source_dir(), check: true).stdout().split()
  if file not in not_common
    common_sources += files(file)
  endif
endforeach

dynamic_helper_sources += files(
  'libcurl.c',
  'library.c',
)

jobs += {'cordon-cleaner': {'program': 'static', 'sources': []}} # cleaner_process.c, which is forked too

subdir('linux')
