/* The steps that read weights from their files. */
#include "engine/run/hr-launcher.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-scalar.h"
#include "engine/bind/hr-streaming.h"

#define PIECE_BYTES ((gsize) 256 << 10)

/* Where a weight's bytes are. A stand-in for a missing one is made whole each time. */
static HrBlob *
open_weight (const HrLauncher *self, const HrTensor *weight, guint64 *start, GError **error)
{
  static GMutex lock;
  g_autoptr (GError) problem = NULL;
  g_autoptr (HrArray) array = NULL;
  HrBlob *blob = hr_stored_open (weight->stored, start, &problem);

  if (blob != NULL || self->load == NULL ||
      !g_error_matches (problem, HR_ERROR, HR_ERROR_MISSING_WEIGHTS))
    {
      if (blob == NULL)
        g_propagate_error (error, g_steal_pointer (&problem));
      return blob;
    }
  g_mutex_lock (&lock);
  array = self->load (weight, self->load_data, error);
  g_mutex_unlock (&lock);
  *start = 0;
  return array != NULL ? hr_blob_new_for_bytes (array->owner) : NULL;
}

/* The system reads it while the steps between run. A fault shows when its turn comes. */
static void
read_ahead (const HrStored *stored)
{
  guint64 start;
  g_autoptr (HrBlob) blob = stored != NULL ? hr_stored_open (stored, &start, NULL) : NULL;

  if (blob != NULL)
    hr_blob_expect (blob, start,
                    hr_dtype_get_bytes (stored->dtype, hr_shape_get_count (&stored->shape)));
}

static gboolean
copy_bytes (const HrLauncher *self, const HrBlob *blob, guint64 from, const HrView *out, guint64 to,
            guint64 bytes, GError **error)
{
  g_autofree guint8 *piece = g_malloc (MIN (bytes, PIECE_BYTES));

  for (guint64 done = 0; done < bytes; done += PIECE_BYTES)
    if (!hr_blob_read (blob, from + done, piece, MIN (bytes - done, PIECE_BYTES), error) ||
        !hr_device_write (self->device, out->memory, (guint64) out->offset + to + done, piece,
                          MIN (bytes - done, PIECE_BYTES), error))
      return FALSE;
  return TRUE;
}

static gboolean
copy_rows (const HrLauncher *self, const HrLowering *lowering, const HrTensor *table,
           const HrBlob *blob, guint64 start, GError **error)
{
  g_autoptr (HrArray) indices = hr_view_dup_array (&lowering->in[1], self->device, error);
  gint64 n_rows = table->shape.dims[0];
  guint64 row_bytes = hr_tensor_get_bytes (table) / (guint64) n_rows;

  for (gint64 i = 0; indices != NULL && i < hr_shape_get_count (&indices->shape); i++)
    {
      gint64 row = hr_scalar_get_int (indices->dtype, indices->data, i);

      if (row < -n_rows || row >= n_rows)
        return hr_fail (error, HR_ERROR_INVALID,
                        _ ("the index %lld lies past the end of “%s”, whose size is %lld"),
                        (long long) row, table->name, (long long) n_rows);
      if (!copy_bytes (self, blob, start + (guint64) (row < 0 ? row + n_rows : row) * row_bytes,
                       lowering->out, (guint64) i * row_bytes, row_bytes, error))
        return FALSE;
    }
  return indices != NULL;
}

void
hr_launcher_read (HrLowering *lowering)
{
  HrLauncher *self = lowering->user_data;
  const HrFileRead *reading = lowering->node->params;
  guint64 start;
  g_autoptr (HrBlob) blob =
      self->error == NULL ? open_weight (self, reading->weight, &start, &self->error) : NULL;

  if (blob != NULL &&
      (lowering->node->n_inputs > 0
           ? copy_rows (self, lowering, reading->weight, blob, start, &self->error)
           : copy_bytes (self, blob, start, lowering->out, 0, hr_tensor_get_bytes (reading->weight),
                         &self->error)) &&
      hr_blob_check_unchanged (blob, &self->error))
    read_ahead (reading->next);
}
