widget_sources += files(
  'hr-device-curves.c',
  'hr-exchange-list.c',
  'hr-mesh-card.c',
  'hr-mesh-notice.c',
  'hr-mesh-page.c',
  'hr-op-card.c',
  'hr-placing-card.c',
  'hr-placing-text.c',
  'hr-shard-picture.c',
)
