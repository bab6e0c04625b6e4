sources = files('cgroup.c', 'controls.c', 'descriptors.c', 'executable.c', 'hierarchy.c', 'janitor.c', 'landlock.c',
                'lone.c', 'namespaces.c', 'network.c', 'privileges.c', 'seccomp.c', 'shed.c', 'subtree.c', 'systemd.c',
                'notify_filter.c', 'sole_user.c', 'unified.c')
core_sources += sources
standalone_sources += sources
