example_model = custom_target(
  input: 'small_transformer.py',
  output: 'small-transformer.onnx',
  command: [find_program('python3'), '@INPUT@', '@OUTPUT@'],
  install: true,
  install_dir: examples_dir,
)
