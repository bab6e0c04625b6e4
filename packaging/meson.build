# What has a static archive here goes into libcordon.a. The rest is left to `pkg-config --static`.
folded = []
required = []
foreach name, library : libraries
  if get_option('static_deps') and cc.find_library(library, static: true, required: false).found()
    folded += '-l:lib' + library + '.a'
  else
    required += name
  endif
endforeach

custom_target('libcordon.a', input: core, output: 'libcordon.a', install: true, install_dir: get_option('libdir'),
              command: [find_program('archive-library'), '@OUTPUT@', '@INPUT@', ' '.join(cc.cmd_array()), folded])

import('pkgconfig').generate(name: 'cordon', description: 'Run unvetted commands in a sandbox',
                             libraries: ['-L${libdir}', '-lcordon'], libraries_private: ['-pthread', '-lm'],
                             requires_private: required)

install_subdir('kubernetes', install_dir: get_option('datadir') / 'cordon')
