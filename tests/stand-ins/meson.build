# NVIDIA's libraries for a machine without their GPU. This folder is the driver's, and a CUDA_HOME.
stand_in_settings = {
  'include_directories': root_include,
  'dependencies': [dependency('glib-2.0'), cc.find_library('m'), cc.find_library('dl', required: false)],
  'override_options': ['b_sanitize=none', 'optimization=2'],
  'gnu_symbol_visibility': 'default',
}
stand_in_driver = shared_library('cuda', 'driver.c', 'threads.c', soversion: '1', kwargs: stand_in_settings)
subdir('lib')
on_device = find_program('on-device')
