# -B keeps Python's caches out of the source tree.
make_examples = [find_program('python3'), '-B', files('make_examples.py'), '@OUTPUT@']
make_examples_modules = files('full_size.py', 'layers.py', 'onnx_writer.py')

example_model = custom_target(
  output: 'small-transformer.onnx',
  command: make_examples,
  depend_files: make_examples_modules,
  install: true,
  install_dir: examples_dir,
)
gallery_models = custom_target('examples',
  output: [
    'five-ops.onnx',
    'feed-forward.onnx',
    'attention.onnx',
    'small-gpt.onnx',
    'vision-transformer.onnx',
    'u-net.onnx',
    'pair-block.onnx',
  ],
  command: make_examples,
  depend_files: make_examples_modules,
  install: true,
  install_dir: examples_dir,
)

gallery = files('gallery.json')
gallery_copy = import('fs').copyfile(gallery, install: true, install_dir: examples_dir)
