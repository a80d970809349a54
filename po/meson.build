# Compiles the languages of LINGUAS. build-aux/update-translations keeps the template.
import('i18n').gettext('headroom', install_dir: locale_dir)
