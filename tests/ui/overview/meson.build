test('overview',
  executable('test-overview', 'test-overview.c', dependencies: diagram_test_dep),
  env: test_env, protocol: 'tap', suite: 'ui', timeout: 300,
)
