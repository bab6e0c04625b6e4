common_sources += files(
  'apparmor.c',
  'cgroup/cgroup.c',
  'cgroup/controls.c',
  'cgroup/hierarchy.c',
  'cgroup/subtree.c',
  'cgroup/systemd.c',
  'cgroup/unified.c',
  'descriptors.c',
  'executable.c',
  'hardening.c',
  'landlock.c',
  'namespaces.c',
  'network_setup.c',
  'privileges.c',
  'process_tree.c',
  'seccomp/assembler.c',
  'seccomp/notify_filter.c',
  'seccomp/seccomp.c',
  'seccomp/single_process.c',
  'seccomp/single_user.c',
  'tcp_segments.c',
)

library_sources += files(
  'rapl.c',
)

static_sources += files(
  'shared_memory.c',
)

jobs += {'cordon-exec': {'program': 'static', 'sources': files(
  'apparmor_exit.c',
)}}

# The seccomp programs are compiled at build time, since that would cost more than the rest of a launch.
generate_filters = executable('generate-filters', 'seccomp/generate.c', 'seccomp/assembler.c', 'seccomp/rules.c',
                              'seccomp/calls.c', include_directories: includes,
                              dependencies: dependency('libseccomp', native: true),
                              override_options: ['b_sanitize=none'], native: true)
common_sources += custom_target('filters', output: 'filters.c', command: generate_filters, capture: true)
