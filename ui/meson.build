# What draws with no display: headroom-cli links it for exported pictures.
draw_sources = []
draw_deps = [engine_dep, dependency('pangocairo')]
# What needs GTK.
widget_sources = []

# A folder includes only the folders above it.
subdir('draw')
subdir('document')
subdir('widgets')
subdir('graph')
subdir('overview')
subdir('memory')
subdir('chunks')
subdir('picture')
subdir('plan')
subdir('mesh')
subdir('step')
subdir('train')
subdir('lesson')
subdir('window')

draw_dep = declare_dependency(
  link_with: static_library('headroom-draw', draw_sources, dependencies: draw_deps),
  dependencies: draw_deps,
)

if get_option('gui')
  widget_deps = [
    draw_dep,
    dependency('gtk4', version: '>= 4.8'),
    dependency('libadwaita-1', version: '>= 1.2'),
    declare_dependency(compile_args: [
      '-DGDK_VERSION_MIN_REQUIRED=GDK_VERSION_4_8',
      '-DGDK_VERSION_MAX_ALLOWED=GDK_VERSION_4_8',
      '-DADW_VERSION_MIN_REQUIRED=ADW_VERSION_1_2',
      '-DADW_VERSION_MAX_ALLOWED=ADW_VERSION_1_2',
    ]),
  ]
  widget_sources += import('gnome').compile_resources('hr-resources', 'headroom.gresource.xml',
    c_name: 'hr',
    source_dir: ['.', '../data'],
  )
  widget_dep = declare_dependency(
    link_with: static_library('headroom-widgets', widget_sources, dependencies: widget_deps),
    sources: compiled_schema,
    dependencies: widget_deps,
  )
endif
