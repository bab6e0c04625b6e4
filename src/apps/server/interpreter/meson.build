# The files that are copied into a sandbox, each as one C string.
rows = ''
foreach name : ['start.sh', 'cordon_interpreter/__init__.py', 'cordon_interpreter/charts.py',
                'cordon_interpreter/context.py', 'cordon_interpreter/contexts.py', 'cordon_interpreter/events.py',
                'cordon_interpreter/kernel.py', 'cordon_interpreter/loop.bash', 'cordon_interpreter/loop.cjs',
                'cordon_interpreter/program_kernel.py', 'cordon_interpreter/python_kernel.py',
                'cordon_interpreter/service.py', 'cordon_interpreter/variables.py']
  text = fs.read(name).replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  rows += 'ROW("' + name + '", "' + text + '") '
endforeach
configure_file(output: 'files.h', configuration: {'INTERPRETER_FILES(ROW)': rows})

interpreter_sources = files('interpreter.c')
