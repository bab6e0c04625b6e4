# What each folder adds to. Archives give a program only the files that it calls.
library_sources = []        # libcordon, which the command and the dynamic helper link too
static_sources = []         # an archive for the guest and the static helper, which must run in any root
common_sources = []         # both of those
guest_sources = []
command_sources = []
dynamic_helper_sources = [] # what its jobs share
jobs = {}                   # the processes that Cordon starts for itself: see os/helper.h

# The layers, from the bottom up. Each may use only those before it, which tools/check_layers.py reads from here.
layers = ['base', 'os', 'protocol', 'policy', 'plan', 'store', 'workspace', 'network', 'guest', 'providers', 'client',
          'sandbox', 'fleet', 'api', 'apps']
foreach layer : layers
  subdir(layer)
endforeach

# The jobs and the providers as macros, so that C needs no second list of either.
lists = configuration_data()
job_sources = {}
foreach program : ['command', 'static', 'dynamic', 'tls']
  rows = []
  sources = []
  foreach name, job : jobs
    if job['program'] == program
      rows += 'ROW("@0@", @1@_main)'.format(name, name.replace('cordon-', '').underscorify())
      sources += job['sources']
    endif
  endforeach
  lists.set(program.to_upper() + '_JOBS(ROW)', ' '.join(rows))
  job_sources += {program: sources}
endforeach
rows = []
foreach provider : providers
  rows += 'ROW(@0@, "@1@", TIER_@2@)'.format(provider[0].underscorify(), provider[0], provider[1].to_upper())
endforeach
lists.set('PROVIDERS(ROW)', ' '.join(rows))
configure_file(output: 'build_lists.h', configuration: lists)
