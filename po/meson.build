import('i18n').gettext('headroom',
  preset: 'glib',
  args: ['--keyword=ngettext:1,2', '--keyword=g_dngettext:2,3'],
)
