script = fs.read('steps.sh').replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
configure_file(output: 'steps_script.h', configuration: {'STEPS_SCRIPT': '"' + script + '"'})

template_sources = files('build_log.c', 'retention.c', 'template.c')
