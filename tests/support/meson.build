test_support_sources = files(
  'hr-test-graph.c',
  'hr-test-mesh.c',
  'hr-test-model.c',
  'hr-test-paths.c',
  'hr-test-random.c',
  'hr-test-run.c',
  'hr-test-transformer.c',
)

test_support_dep = declare_dependency(
  link_with: static_library('headroom-test-support', test_support_sources,
    c_args: '-DHR_SOURCE_ROOT="@0@"'.format(meson.project_source_root()),
    dependencies: engine_dep,
  ),
  dependencies: engine_dep,
)
