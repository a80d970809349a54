# Importing the oracles takes seconds, so few processes run them all. The longest start first.
oracle = find_program('run')
oracle_settings = {'env': test_env, 'protocol': 'tap', 'suite': 'oracle', 'timeout': 1200}
test('oracle', oracle,
  args: ['.', '--ignore-glob=*/test_python_*', '--ignore=test_devices.py', '--ignore=test_workshop.py'],
  priority: 10, kwargs: oracle_settings,
)
test('python', oracle, args: ['test_python_apply.py', 'test_python_zoo.py'], priority: 9, kwargs: oracle_settings)
test('workshop', oracle, args: 'test_workshop.py', priority: 4, kwargs: oracle_settings)

foreach device, chosen : {
  'pocl': '',
  'cuda': 'stored_outputs',
  'rusticl': 'stored_outputs and (whole or resnet)',
  'oclgrind': 'least_sizes and (gpt2-dynamo or resnet)',
}
  test('twins-' + device, on_device,
    args: [device, oracle.full_path(), 'test_devices.py', '-k', chosen],
    priority: 5, kwargs: oracle_settings,
  )
endforeach
