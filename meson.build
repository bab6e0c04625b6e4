project('cordon', 'c', version: '0.1.0', meson_version: '>=0.61',
        default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized', 'b_pie=true'])

cc = meson.get_compiler('c')
fs = import('fs')

add_project_arguments('-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', '-fvisibility=hidden', '-ffunction-sections',
                      '-fdata-sections', '-fstack-protector-strong', language: 'c')
add_project_arguments(cc.get_supported_arguments('-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
                                                 '-Wformat-security', '-Wundef', '-Wimplicit-fallthrough',
                                                 '-fstack-clash-protection'), language: 'c')
if get_option('optimization') not in ['0', 'plain'] and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
if get_option('b_sanitize') != 'none'
  # UBSan's own checks for NULL make GCC believe in it.
  add_project_arguments(cc.get_supported_arguments('-Wno-format-overflow', '-Wno-format-truncation'), language: 'c')
endif
add_project_link_arguments('-Wl,--gc-sections', '-Wl,-z,relro,-z,now', language: 'c')

prefix = get_option('prefix')
libexec_dir = get_option('libexecdir') / 'cordon'

# Where the installed programs are as seen from one another, so that an installation can be moved.
build_config = configuration_data()
build_config.set_quoted('CORDON_VERSION', meson.project_version())
build_config.set_quoted('LIBEXEC_DIR', prefix / libexec_dir)
foreach name, way : {'LIBEXEC_FROM_BIN': [get_option('bindir'), libexec_dir],
                     'LIBEXEC_FROM_LIB': [get_option('libdir'), libexec_dir],
                     'BIN_FROM_LIBEXEC': [libexec_dir, get_option('bindir')]}
  up = []
  foreach part : way[0].split('/')
    up += '..'
  endforeach
  build_config.set_quoted(name, '/'.join(up) / way[1])
endforeach
configure_file(output: 'build_config.h', configuration: build_config)

includes = include_directories('.', 'include', 'src')

shared_deps = [dependency('threads')]
header_deps = [dependency('threads')]
program_deps = [dependency('threads')]
all_archives = get_option('static_deps')
# By their names for pkg-config and for the linker, each before those that it uses.
libraries = {'jansson': 'jansson', 'yaml-0.1': 'yaml', 'libsodium': 'sodium', 'sqlite3': 'sqlite3', 'expat': 'expat',
             'hogweed': 'hogweed', 'nettle': 'nettle', 'gmp': 'gmp'}
foreach name, library : libraries
  shared_deps += dependency(name)
  header_deps += dependency(name).partial_dependency(compile_args: true)
  if get_option('static_deps')
    archive = cc.find_library(library, static: true, required: false)
    program_deps += archive.found() ? archive : dependency(name)
    all_archives = all_archives and archive.found()
  else
    program_deps += dependency(name)
  endif
endforeach
program_deps += cc.find_library('m', required: false)

subdir('src')

core = static_library('core', common_sources, library_sources, include_directories: includes, dependencies: header_deps,
                      pic: true)
libcordon = shared_library('cordon', link_whole: core, dependencies: shared_deps, version: '1.0.0', install: true,
                           link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'packaging/libcordon.map',
                           link_depends: 'packaging/libcordon.map', override_options: ['b_lundef=false'])
core_dep = declare_dependency(link_with: core, include_directories: includes, dependencies: program_deps)

# The programs that must run in any root are static, and so cannot carry a sanitizer's runtime.
standalone_args = ['-fno-sanitize=all']
standalone = static_library('standalone', common_sources, static_sources, include_directories: includes,
                            c_args: standalone_args)
standalone_dep = declare_dependency(link_with: standalone, include_directories: includes,
                                    compile_args: standalone_args, link_args: standalone_args + ['-static'])

# The dynamic loader would cost a twentieth of a launch. SQLite refers to dlopen for its extensions, which are not used.
static_pie = ['-static-pie', '-Wl,--wrap=dlopen', '-Wl,--defsym=__wrap_dlopen=abort']
wholly_static = all_archives and get_option('b_sanitize') == 'none' and cc.links('int main(void) { return 0; }',
                                                                                 args: ['-fPIE', '-static-pie'])

# The command has an AppArmor profile, whose rights a preloaded library would share: another reason to be static.
cordon = executable('cordon', command_sources, job_sources['command'], dependencies: core_dep, install: true,
                    pie: not wholly_static, c_args: '-fPIE', link_args: wholly_static ? static_pie : [])

# These are built beside the command, which is where it looks for them first.
executable('cordon-guest', guest_sources, dependencies: standalone_dep, pie: false, install: true,
           install_dir: libexec_dir)
executable('cordon-helper-static', 'src/apps/helpers/static.c', job_sources['static'], dependencies: standalone_dep,
           pie: false, install: true, install_dir: libexec_dir)

# Debian 12 and Ubuntu 24.04 have llhttp only as C sources, in the package node-llhttp.
llhttp = dependency('libllhttp', version: '>=8.1', required: false)
if not llhttp.found()
  llhttp_headers = include_directories('/usr/share/include/llhttp', is_system: true)
  llhttp = declare_dependency(include_directories: llhttp_headers, link_with: static_library(
    'llhttp', '/usr/share/llhttp/api.c', '/usr/share/llhttp/http.c', '/usr/share/llhttp/llhttp.c',
    include_directories: llhttp_headers, c_args: '-w'))
endif
# It loads libcurl and libmicrohttpd only for the jobs that use them, and so takes just their headers.
executable('cordon-helper-dynamic', 'src/apps/helpers/dynamic.c', dynamic_helper_sources, job_sources['dynamic'],
           dependencies: [core_dep, llhttp, envd_deps,
                          dependency('libcurl').partial_dependency(compile_args: true),
                          dependency('libmicrohttpd', version: '>=0.9.71').partial_dependency(compile_args: true)],
           install: true, install_dir: libexec_dir)

rewriter_deps = [llhttp, dependency('zlib')]
executable('cordon-helper-tls', 'src/apps/helpers/tls.c', job_sources['tls'],
           dependencies: [core_dep, rewriter_deps, dependency('openssl', version: '>=3')], install: true,
           install_dir: libexec_dir)

install_headers('include/cordon.h')

subdir('packaging')
subdir('bindings')
subdir('docs')
subdir('examples')
subdir('tests')
