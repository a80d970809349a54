# Man pages and completion, written from each program's own --help.
python = [find_program('python3'), '-B']
programs = get_option('gui') ? [headroom_cli, headroom, headroom_workshop] : [headroom_cli]

foreach program : programs
  name = program.name()
  custom_target(name + '-man',
    input: ['write_man_page.py', name + '.1.in'],
    output: name + '.1',
    command: [python, '@INPUT0@', program, '@INPUT1@', meson.project_version(), '@OUTPUT@'],
    depend_files: 'options.py',
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
  foreach shell, place : {
    'bash': [name, 'bash-completion/completions'],
    'zsh': ['_' + name, 'zsh/site-functions'],
    'fish': [name + '.fish', 'fish/vendor_completions.d'],
  }
    custom_target(name + '-' + shell,
      input: 'write_completion.py',
      output: place[0],
      command: [python, '@INPUT@', program, shell, '@OUTPUT@'],
      depend_files: 'options.py',
      install: true,
      install_dir: get_option('datadir') / place[1],
    )
  endforeach
endforeach
