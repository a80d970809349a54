/* The room: its seats, its lessons and what was handed in. It belongs to the main thread. */
#pragma once

#include "app/workshop/hr-seat.h"

#include <libsoup/soup.h>

typedef struct
{
  char *folder;
  char *token;   /* the teacher's */
  char *address; /* as a link starts */
  char *viewer;  /* noVNC's folder */
  HrSeatSettings settings;
  GPtrArray *seats;      /* HrSeat */
  GPtrArray *lessons;    /* HrLesson */
  GPtrArray *hand_ins;   /* HrLearner */
  GHashTable *handed_in; /* the hashes of their files */
} HrWorkshop;

/* The HrLearner of each seat, and then those who handed in. @of_seats owns the first. */
GPtrArray *hr_workshop_list_learners (HrWorkshop *self, GPtrArray **of_seats);
char *hr_workshop_dup_csv (HrWorkshop *self);
char *hr_workshop_dup_link (const HrWorkshop *self, const HrSeat *seat);
/* Takes @learner, which was read from @path, and keeps a copy of that. */
gboolean hr_workshop_add_hand_in (HrWorkshop *self, HrLearner *learner, const char *path,
                                  GError **error);

/* Answers every request of @server. */
void hr_workshop_serve (HrWorkshop *self, SoupServer *server);
/* Joins a WebSocket to the seat's screen, which it starts if need be. */
void hr_relay_start (SoupWebsocketConnection *browser, HrSeat *seat);

void hr_respond (SoupServerMessage *message, guint status, const char *type, const char *text);
/* Sends a file a piece at a time, as a download. FALSE if there is none. */
gboolean hr_transfer_send (SoupServerMessage *message, const char *path);
/* Before a request's body comes: has it written to a temporary file in @folder, or refuses it. */
void hr_transfer_receive (SoupServerMessage *message, const char *folder, guint64 room);
/* Once it has come: that file's path, which lasts as long as the message; or NULL, having
 * responded. */
const char *hr_transfer_finish (SoupServerMessage *message);

/* Pages, and the parts of them that change. */
char *hr_page_dup_seat (const HrSeat *seat);
char *hr_page_dup_seat_files (HrSeat *seat);
char *hr_page_dup_room (void);
char *hr_page_dup_room_state (HrWorkshop *workshop);
/* Appends to HTML, with each argument kept as text. */
void hr_html_append (GString *html, const char *format, ...) G_GNUC_PRINTF (2, 3);
/* Up to and with the opening of the body. */
GString *hr_html_begin (const char *title, const char *script);
/* The plans for one goal, as an SVG plot. Nothing if there are none. */
void hr_html_append_plot (GString *html, const GPtrArray *learners, guint lesson, guint index,
                          const HrTask *goal);
