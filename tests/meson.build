cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

# Found and not listed, so that none can be forgotten. tools/configure notices a new one.
found = run_command('find', meson.current_source_dir() / 'unit', '-name', 'test_*.c', check: true)
foreach file : found.stdout().strip().split('\n')
  sources = [file, fs.stem(file) == 'test_server_parsers' ? server_parser_sources : []]
  test(fs.stem(file).substring(5), executable(fs.stem(file), sources, dependencies: [core_dep, cmocka]), timeout: 300)
endforeach

foreach name : ['cascade', 'file_api', 'landlock_abi', 'library_host', 'library_user', 'run_with', 'sandbox_api',
                'sign_run', 'traffic', 'unruly_host']
  executable(name, 'helpers' / name + '.c', dependencies: core_dep)
endforeach

# These run inside any image, or before the program under test, where a sanitizer would be in the way.
foreach name : ['become', 'degrade', 'fail_call', 'probe', 'stopwatch', 'describe']
  executable(name, 'helpers' / name + '.c', dependencies: standalone_dep, pie: false)
endforeach

test('guest_links', executable('guest_links', 'helpers/guest_links.c', dependencies: standalone_dep, pie: false))

executable('rogue_guest', 'helpers/rogue_guest.c', guest_sources, dependencies: standalone_dep, pie: false,
           link_args: '-Wl,--wrap=slot_handle,--wrap=slots_route,--wrap=evidence_put')

subdir('fuzz')
