cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

# Found and not listed, so that none can be forgotten. tools/configure notices a new one.
unit_tests = []
found = run_command('find', meson.current_source_dir() / 'unit', '-name', 'test_*.c', check: true)
foreach file : found.stdout().strip().split('\n')
  sources = [file, fs.stem(file) == 'test_server_parsers' ? server_parser_sources : []]
  rewrites = fs.stem(file) == 'test_rewriter'
  sources += rewrites ? rewriter_sources : []
  checks_numbers = fs.stem(file) == 'test_notify_filter'
  sources += checks_numbers ? files('../src/os/linux/seccomp/calls.c') : []
  unit_tests += executable(fs.stem(file), sources,
                           dependencies: [core_dep, cmocka, checks_numbers ? dependency('libseccomp') : [],
                                          rewrites ? rewriter_deps : []])
  test(fs.stem(file).substring(5), unit_tests[-1], timeout: 300)
endforeach

foreach name : ['cascade', 'connect_port', 'file_api', 'landlock_abi', 'library_host', 'library_user', 'run_with',
                'sandbox_api', 'sign_run', 'traffic', 'unruly_host']
  executable(name, 'helpers' / name + '.c', dependencies: core_dep)
endforeach

# These run inside any image, or before the program under test, where a sanitizer would be in the way.
foreach name : ['become', 'degrade', 'fail_call', 'probe', 'race', 'race_read', 'restless', 'restrict', 'stopwatch', 'describe']
  executable(name, 'helpers' / name + '.c', dependencies: standalone_dep, pie: false)
endforeach

unit_tests += executable('guest_links', 'helpers/guest_links.c', dependencies: standalone_dep, pie: false)
test('guest_links', unit_tests[-1])
alias_target('unit-tests', unit_tests)

executable('rogue_guest', 'helpers/rogue_guest.c', guest_sources, dependencies: standalone_dep, pie: false,
           link_args: '-Wl,--wrap=slot_handle,--wrap=slots_route,--wrap=evidence_put,--wrap=keeper_link_open')

subdir('fuzz')
