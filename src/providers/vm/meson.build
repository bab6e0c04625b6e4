providers += [['qemu', 'vm']]

library_sources += files(
  'file_loading.c',
  'image.c',
  'initramfs.c',
  'machine.c',
  'provider.c',
  'qemu.c',
)

command_sources += files(
  'image_build/build.c',
  'image_build/kernel.c',
  'image_build/packages.c',
  'image_build/root.c',
)

jobs += {'cordon-vm-init': {'program': 'static', 'sources': files(
  'init/boot.c',
  'init/main.c',
  'init/root.c',
  'init/sandbox.c',
)}}
