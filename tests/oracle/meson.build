# Importing the oracles takes seconds, so few processes run them all. The longest start first.
oracle = find_program('run')
oracle_settings = {'env': test_env, 'protocol': 'tap', 'suite': 'oracle', 'timeout': 1200}
apart = {
  'exports': ['test_every_size.py', 'test_export.py', 'test_export_cases.py', 'test_export_forms.py',
    'test_export_parts.py', 'test_export_splits.py', 'test_faults.py', 'test_targets.py'],
  'python': ['test_python_apply.py', 'test_python_zoo.py'],
  'workshop': ['test_workshop.py'],
}
others = ['.', '--ignore=test_devices.py']
foreach name, names : apart
  test(name, oracle, args: names, priority: 9, kwargs: oracle_settings)
  foreach file : names
    others += '--ignore=' + file
  endforeach
endforeach
test('oracle', oracle, args: others, priority: 10, kwargs: oracle_settings)

foreach device, chosen : {
  'pocl': 'not (stored_outputs and whole)',
  'cuda': 'stored_outputs and not (unet and planned)',
  'rusticl': 'stored_outputs and (whole or resnet)',
  'oclgrind': 'least_sizes and (gpt2-dynamo or resnet)',
}
  test('twins-' + device, on_device,
    args: [device, oracle.full_path(), 'test_devices.py', '-k', chosen],
    priority: 5, kwargs: oracle_settings,
  )
endforeach
