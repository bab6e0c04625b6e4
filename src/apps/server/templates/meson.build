scripts = configuration_data()
foreach name : ['expand', 'settled', 'steps']
  text = fs.read(name + '.sh').replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n').replace('?', '\\?')
  scripts.set(name.to_upper() + '_SCRIPT', '"' + text + '"')
endforeach
configure_file(output: 'scripts.h', configuration: scripts)

template_sources = files('build_log.c', 'retention.c', 'template.c')
