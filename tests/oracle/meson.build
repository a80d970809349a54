# Importing the oracles takes seconds, so every test_*.py here is in one of two processes.
oracle = find_program('run')
oracle_settings = {'env': test_env, 'protocol': 'tap', 'suite': 'oracle', 'timeout': 1500}
test('oracle', oracle, args: ['.', '--ignore-glob=*/test_python_*'], priority: 10, kwargs: oracle_settings)
test('python', oracle, args: ['test_python_apply.py', 'test_python_zoo.py'], priority: 9, kwargs: oracle_settings)

foreach device, chosen : {
  'cuda': 'stored_outputs',
  'rusticl': 'stored_outputs and (whole or resnet)',
  'oclgrind': 'least_sizes and (gpt2-dynamo or resnet)',
}
  test('twins-' + device, on_device,
    args: [device, oracle.full_path(), 'test_devices.py', '-k', chosen],
    priority: 5, kwargs: oracle_settings,
  )
endforeach
