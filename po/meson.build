# xgettext cannot read JSON, so the gallery's and the lessons' texts reach it as a template.
configure_file(
  input: [gallery, lesson_files],
  output: 'lessons.pot',
  command: [
    find_program('python3'), files('../build-aux/extract_texts.py'), meson.project_source_root(),
    '@INPUT@',
  ],
  capture: true,
)

import('i18n').gettext('headroom',
  preset: 'glib',
  args: ['--keyword=ngettext:1,2', '--keyword=g_dngettext:2,3', meson.current_build_dir() / 'lessons.pot'],
)
