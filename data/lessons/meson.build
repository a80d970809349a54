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
)

# All that the gallery and the lessons need in the build folder.
teaching_data = [example_model, gallery_models, gallery_copy]
teaching_data += custom_target(
  output: 'two-branches.onnx',
  command: make_examples,
  depend_files: make_examples_modules,
  install: true,
  install_dir: lessons_dir,
)
foreach file : lesson_files
  teaching_data += import('fs').copyfile(file, install: true, install_dir: lessons_dir)
endforeach
alias_target('teaching-data', teaching_data)
