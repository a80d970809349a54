# Every test_*.py here, in one process, since importing the oracles takes seconds.
test('oracle', find_program('run'),
  env: test_env, protocol: 'tap', suite: 'oracle', timeout: 1500, priority: 10,
)
