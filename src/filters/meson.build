generate_filters = executable('generate-filters', 'generate.c', 'assembler.c', 'rules.c', 'calls.c',
                              include_directories: includes, dependencies: dependency('libseccomp', native: true),
                              override_options: ['b_sanitize=none'], native: true)
filters = custom_target('filters', output: 'filters.c', command: generate_filters, capture: true)

core_sources += [filters, files('assembler.c')]
standalone_sources += [filters, files('assembler.c')]
