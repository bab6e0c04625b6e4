core_sources = []       # libcordon, which every program but the standalone ones links
standalone_sources = [] # the part of it that the guest and the other static programs may use
cli_sources = []
companions = {}

foreach dir : ['api', 'base', 'channel', 'cli', 'compose', 'confine', 'engine', 'exec', 'filters', 'fleet', 'gate', 'guest',
               'hub', 'janitor', 'keeper', 'kube', 'limits', 'mcp', 'meter', 'nvml', 'plan', 'policy', 'provider',
               'receipt', 'remote', 'resident', 'server', 'stage', 'store',
               'vm']
  subdir(dir)
endforeach
