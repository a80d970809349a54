engine_tests += [
  'onnx/reader',
]
