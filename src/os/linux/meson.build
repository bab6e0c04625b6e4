jobs += {'cordon-exec': {'program': 'static', 'sources': files(
  'apparmor_exit.c',
)}}

# The seccomp programs are compiled at build time, since that would cost more than the rest of a launch.
generate_filters = executable('generate-filters', 'seccomp/generate.c', 'seccomp/assembler.c', 'seccomp/rules.c',
                              'seccomp/calls.c', include_directories: includes,
                              dependencies: dependency('libseccomp', native: true),
                              override_options: ['b_sanitize=none'], native: true)
common_sources += custom_target('filters', output: 'filters.c', command: generate_filters, capture: true)
