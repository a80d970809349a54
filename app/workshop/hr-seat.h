/* One learner's place: a secret, a folder, and Headroom in a sandbox while it is in use. */
#pragma once

#include "engine/lesson/hr-learner.h"

typedef struct
{
  guint64 memory_bytes, disk_bytes;
  char *lessons; /* a folder that every seat may read, or NULL */
} HrSeatSettings;

typedef struct
{
  const HrSeatSettings *settings;
  guint number; /* from 1 */
  char *folder, *token;
  char *name;           /* as the learner gave it, or NULL */
  GSubprocess *sandbox; /* NULL while it does not run */
  char *notice;         /* for the learner, or NULL; */
  guint n_notices;      /* and how many there have been */
  guint n_viewers;
  gint64 spared_until; /* what was ended takes a moment to give its memory back */
} HrSeat;

/* The secret that is kept in @folder, which is made with a new one if need be. */
char *hr_token_load (const char *folder, GError **error);

HrSeat *hr_seat_new (const char *workshop, guint number, const HrSeatSettings *settings,
                     GError **error);
/* Ends it, and waits for that. */
void hr_seat_free (HrSeat *self);

/* Fails, naming what is missing, unless seats can run on this machine. */
gboolean hr_seat_try (HrSeat *self, GError **error);
/* Does nothing if it runs. */
void hr_seat_start (HrSeat *self);
/* NULL until its screen is there. */
GSocketConnection *hr_seat_connect (HrSeat *self);
/* Keeps it to its limits. Call it several times a second. */
void hr_seat_watch (HrSeat *self);

gboolean hr_seat_set_name (HrSeat *self, const char *name, GError **error);
HrLearner *hr_seat_dup_learner (HrSeat *self, const GPtrArray *lessons);

/* In its home folder. NULL unless @name is a plain name that is not hidden. */
char *hr_seat_dup_file_path (HrSeat *self, const char *name);
/* The GFileInfo of those, with names and sizes, in order. */
GPtrArray *hr_seat_list_files (HrSeat *self);
