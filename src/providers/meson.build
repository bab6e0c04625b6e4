library_sources += files(
  'inventory.c',
  'offer.c',
  'provider.c',
  'written_trees.c',
)

subdir('common')
subdir('registry')

# The one list of back ends, cheapest first within a tier. Each adds its providers' names and tiers to `providers`.
providers = []
foreach back_end : ['host', 'landlock', 'native', 'bubblewrap', 'container', 'compose', 'kubernetes', 'vm']
  subdir(back_end)
endforeach
