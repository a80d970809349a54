lessons_dir = get_option('datadir') / 'headroom' / 'lessons'

lesson_files = files(
  '1-lifetimes.lesson.json',
  '2-views-and-order.lesson.json',
  '3-attention.lesson.json',
  '4-first-region.lesson.json',
  '5-axes.lesson.json',
  '6-search.lesson.json',
  '7-training.lesson.json',
  '8-sharding.lesson.json',
  '9-cache.lesson.json',
  '10-precision.lesson.json',
  '11-fine-tuning.lesson.json',
  '12-tiles.lesson.json',
  '13-streaming.lesson.json',
  '14-real-run.lesson.json',
  '15-your-model.lesson.json',
  'encoder.profile.json',
)

# All that the gallery and the lessons need in the build folder.
teaching_data = [example_model, gallery_models, gallery_copy]
teaching_data += custom_target('lesson-models',
  output: [
    'two-branches.onnx',
    'chat-model.onnx',
    'lora-model.onnx',
    'encoder.onnx',
    'denoiser.onnx',
    'quantised.onnx',
  ],
  command: make_examples,
  depend_files: make_examples_modules,
  install: true,
  install_dir: lessons_dir,
)
foreach file : lesson_files
  teaching_data += import('fs').copyfile(file, install: true, install_dir: lessons_dir)
endforeach
alias_target('teaching-data', teaching_data)
