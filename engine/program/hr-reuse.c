/* The buffers that a runtime keeps for later tensors, in place of freeing them. */
#include "engine/program/hr-program-private.h"

static int
compare_deaths (gconstpointer a, gconstpointer b, gpointer program)
{
  return hr_compare_ids (&hr_program_get_buffer (program, *(const guint *) a)->last_step,
                         &hr_program_get_buffer (program, *(const guint *) b)->last_step);
}

/* A new tensor gets the buffer of its likeness that was freed last. */
void
hr_program_reuse_buffers (HrProgram *self)
{
  g_autoptr (HrPool) pool = hr_pool_new ();
  g_autoptr (GHashTable) freed = g_hash_table_new (g_int64_hash, g_int64_equal);
  GArray *alike = hr_pool_new_array (pool, sizeof (guint)),
         *dying = hr_pool_new_array (pool, sizeof (guint));
  guint *last_stays = hr_pool_new_ids (pool, self->buffers->len),
        *below = hr_pool_new0 (pool, guint, self->buffers->len);

  for (guint i = 0; i < self->stays->len; i++)
    last_stays[g_array_index (self->stays, HrStay, i).buffer] = i;
  for (guint i = 0; i < self->buffers->len; i++)
    if (hr_program_get_request (self, i)->kind == HR_REQUEST_PLANNED &&
        hr_program_get_request (self, i)->likeness != 0)
      g_array_append_val (alike, i);
  g_array_append_vals (dying, alike->data, alike->len);
  g_array_sort_with_data (dying, compare_deaths, self);

  for (guint i = 0, n_dead = 0; i < alike->len; i++)
    {
      guint heir = g_array_index (alike, guint, i),
            step = hr_program_get_buffer (self, heir)->first_step, top;
      guint64 *likeness = &hr_program_get_request (self, heir)->likeness;

      for (; hr_program_get_buffer (self, g_array_index (dying, guint, n_dead))->last_step < step;
           n_dead++)
        {
          guint dead = g_array_index (dying, guint, n_dead);

          below[dead] = GPOINTER_TO_UINT (
              g_hash_table_lookup (freed, &hr_program_get_request (self, dead)->likeness));
          g_hash_table_insert (freed, &hr_program_get_request (self, dead)->likeness,
                               GUINT_TO_POINTER (dead + 1));
        }
      if ((top = GPOINTER_TO_UINT (g_hash_table_lookup (freed, likeness))) == 0)
        continue;
      g_hash_table_insert (freed, likeness, GUINT_TO_POINTER (below[top - 1]));
      hr_program_get_request (self, top - 1)->heir = heir;
      if (hr_program_get_buffer (self, top - 1)->last_step < step - 1)
        hr_program_extend_stay (self, last_stays[top - 1], step - 1, HR_ALIVE_REUSE, HR_NONE,
                                HR_NONE);
    }
}
