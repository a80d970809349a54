test('picture',
  executable('test-picture', 'test-picture.c', dependencies: diagram_test_dep),
  env: test_env, protocol: 'tap', suite: 'picture', timeout: 300,
)
