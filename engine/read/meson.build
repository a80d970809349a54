engine_sources += files(
  'onnx/hr-onnx.c',
  'onnx/hr-origins.c',
  'onnx/hr-parser.c',
  'onnx/hr-side-file.c',
  'onnx/hr-sniff.c',
  'onnx/hr-stored.c',
  'onnx/hr-tensor-file.c',
  'onnx/hr-wire.c',
)
