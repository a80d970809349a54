engine_sources = []
engine_deps = [
  dependency('gio-2.0', version: '>= 2.74'),
  dependency('jansson'),
  dependency('libzip'),
  cc.find_library('m'),
]
# Parts that need compiler flags of their own.
engine_parts = []

# A folder includes only the folders above it.
subdir('platform')
subdir('base')
subdir('sizes')
subdir('graph')
subdir('read')
subdir('devices')
subdir('rules')
subdir('binder')
subdir('ops')
subdir('plan')
subdir('train')
subdir('bind')
subdir('chunk')
subdir('shard')
subdir('targets')
subdir('program')
subdir('search')
subdir('explain')
subdir('run')
subdir('step')
subdir('write')
subdir('lesson')

engine_library = static_library('headroom-engine', engine_sources,
  include_directories: root_include,
  dependencies: engine_deps,
  link_with: engine_parts,
)

# Only a process that mpirun starts loads it.
mpi = dependency('ompi-c', required: get_option('mpi'), include_type: 'system')
if mpi.found()
  shared_module('headroom-mpi', 'run/ranks/hr-mpi.c', 'base/hr-dtype.c', 'base/hr-shape.c',
    'platform/hr-machine.c',
    include_directories: root_include,
    dependencies: [mpi, dependency('gio-2.0')],
    install: true,
    install_dir: get_option('libdir') / 'headroom',
  )
endif

engine_dep = declare_dependency(
  link_with: engine_library,
  include_directories: root_include,
  dependencies: engine_deps,
)
