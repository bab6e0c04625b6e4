# The native parts of the Python and Node packages. assemble.py asks for them; plain `make` leaves them out.

describe_options = executable('describe-options', 'options/describe.c', dependencies: core_dep, build_by_default: false)
foreach language, output : {'python': '_options.py', 'node': 'options.ts'}
  custom_target(output, output: output, capture: true, build_by_default: false,
                command: [find_program('options/generate.py'), language, describe_options])
endforeach

# A package must work on a machine that has nothing but the C library, so these hold all the others. Threads of the
# library may outlive whoever loaded it, so it is never unloaded.
contained_args = ['-Wl,--wrap=stdin,--wrap=stderr', '-Wl,-z,nodelete']

shared_module('libcordon', 'standard_streams.c', name_prefix: '', link_whole: core, dependencies: program_deps,
              link_args: contained_args + ['-Wl,--version-script=' + meson.project_source_root() / 'packaging/libcordon.map'],
              link_depends: '../packaging/libcordon.map', build_by_default: false)

tls_deps = [core_dep, llhttp, dependency('openssl', static: true), dependency('zlib', static: true)]
executable('cordon-helper-tls', '../src/apps/helpers/tls.c', job_sources['tls'], dependencies: tls_deps,
           build_by_default: false)

# The headers are those of the npm package node-api-headers, which assemble.py installs.
shared_module('cordon', 'standard_streams.c', 'node/addon/handle.c', 'node/addon/module.c', 'node/addon/operations.c',
              'node/addon/values.c', name_prefix: '', name_suffix: 'node', dependencies: core_dep,
              c_args: ['-DNAPI_VERSION=8', '-isystem', meson.project_source_root() / 'node_modules/node-api-headers/include'],
              link_args: contained_args + ['-Wl,--exclude-libs,ALL'], build_by_default: false)
