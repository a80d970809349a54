#include "app/workshop/hr-workshop.h"

#include "engine/base/hr-file.h"

GPtrArray *
hr_workshop_list_learners (HrWorkshop *self, GPtrArray **of_seats)
{
  GPtrArray *all = g_ptr_array_new ();

  *of_seats = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_learner_free);
  for (guint i = 0; i < self->seats->len; i++)
    g_ptr_array_add (*of_seats, hr_seat_dup_learner (self->seats->pdata[i], self->lessons));
  g_ptr_array_extend (all, *of_seats, NULL, NULL);
  g_ptr_array_extend (all, self->hand_ins, NULL, NULL);
  return all;
}

char *
hr_workshop_dup_csv (HrWorkshop *self)
{
  g_autoptr (GPtrArray) of_seats = NULL;
  g_autoptr (GPtrArray) learners = hr_workshop_list_learners (self, &of_seats);

  return hr_learners_to_csv (learners, self->lessons);
}

char *
hr_workshop_dup_link (const HrWorkshop *self, const HrSeat *seat)
{
  return g_strdup_printf ("%s/%s/", self->address, seat != NULL ? seat->token : self->token);
}

gboolean
hr_workshop_add_hand_in (HrWorkshop *self, HrLearner *learner, const char *path, GError **error)
{
  g_autofree char *text = NULL, *copy = NULL, *hash = NULL;
  g_autofree char *folder = g_build_filename (self->folder, "hand-ins", NULL);
  gsize size;

  g_ptr_array_add (self->hand_ins, learner);
  if (!g_file_get_contents (path, &text, &size, error))
    return FALSE;
  /* Two learners may have one name, so only the same file is taken for the same person's. */
  hash = g_compute_checksum_for_data (G_CHECKSUM_SHA1, (guint8 *) text, size);
  copy = g_strconcat (folder, "/", hash, HR_HAND_IN_SUFFIX, NULL);
  if (g_hash_table_contains (self->handed_in, hash))
    g_ptr_array_remove (self->hand_ins, learner);
  g_hash_table_add (self->handed_in, g_steal_pointer (&hash));
  g_mkdir_with_parents (folder, 0700);
  return hr_file_is_same (path, copy) || hr_file_write (copy, text, size, error);
}
