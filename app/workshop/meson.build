workshop_sources = files(
  'hr-listen.c',
  'hr-relay.c',
  'hr-room-page.c',
  'hr-room-plot.c',
  'hr-routes.c',
  'hr-seat-page.c',
  'hr-seat.c',
  'hr-transfer.c',
  'hr-workshop.c',
  'main.c',
)
