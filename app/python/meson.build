# The wheel. The program finds its data under the folder above its own, as it does in any prefix.
python = import('python').find_installation(pure: false)
package_dir = python.get_install_dir() / 'headroom_ml'
locale_dir = package_dir / get_option('localedir')

python.install_sources(
  'headroom_ml/__init__.py',
  'headroom_ml/_archive.py',
  'headroom_ml/_cli.py',
  'headroom_ml/_deferred.py',
  'headroom_ml/_graph.py',
  'headroom_ml/_inspect.py',
  'headroom_ml/_ledger.py',
  'headroom_ml/_masks.py',
  'headroom_ml/_module.py',
  'headroom_ml/_outputs.py',
  'headroom_ml/_trace.py',
  'headroom_ml/py.typed',
  subdir: 'headroom_ml',
)
executable('headroom-cli', cli_sources,
  dependencies: draw_dep,
  install: true,
  install_dir: package_dir / 'bin',
)
install_data('../../data/cards.json', install_dir: package_dir / get_option('datadir') / 'headroom')
