#include "engine/step/hr-pixels.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-scalar.h"

#define MAX_SIDE 16384

static gboolean
could_be_channels (const HrShape *shape, int axis)
{
  return axis >= 0 && (shape->dims[axis] == 1 || shape->dims[axis] == 3 || shape->dims[axis] == 4);
}

gboolean
hr_pixel_layout_find (HrPixelLayout *self, const HrTensor *tensor, GError **error)
{
  const HrShape *shape = &tensor->shape;
  int rank = shape->rank;
  g_autofree char *text = NULL;

  if (rank == 2 && hr_dtype_is_float (tensor->dtype))
    *self = (HrPixelLayout){ -1, 0 };
  else if (could_be_channels (shape, rank - 3) &&
           !(shape->dims[rank - 3] == 1 && shape->dims[rank - 1] == 3))
    *self = (HrPixelLayout){ rank - 3, rank - 2 };
  else if (rank >= 3 && could_be_channels (shape, rank - 1))
    *self = (HrPixelLayout){ rank - 1, rank - 3 };
  else
    self->row_axis = -1;
  if (self->row_axis >= 0 && hr_dtype_get_bits (tensor->dtype) >= 8 &&
      hr_shape_get_count (shape) > 0 &&
      MAX (shape->dims[self->row_axis], shape->dims[self->row_axis + 1]) <= MAX_SIDE)
    {
      self->channels = self->channel_axis >= 0 ? (int) shape->dims[self->channel_axis] : 1;
      self->height = (int) shape->dims[self->row_axis];
      self->width = (int) shape->dims[self->row_axis + 1];
      return TRUE;
    }
  text = hr_shape_to_string (shape);
  return hr_fail (error, HR_ERROR_INVALID,
                  _ ("“%s” is %s %s, which is not a picture with 1, 3 or 4 channels."),
                  tensor->name, hr_dtype_get_name (tensor->dtype), text);
}

HrArray *
hr_pixels_dup_array (const HrPixelLayout *layout, const HrTensor *tensor, const guint8 *pixels,
                     int pixel_bytes, gsize row_bytes, GError **error)
{
  HrArray *array = hr_array_new (tensor->dtype, &tensor->shape, error);
  gint64 count = hr_shape_get_count (&tensor->shape);
  HrView view;

  hr_view_init (&view, NULL, 0, tensor->dtype, &tensor->shape);
  for (gint64 i = 0; array != NULL && i < count; i++)
    {
      gint64 row = i / view.strides[layout->row_axis] % layout->height,
             column = i / view.strides[layout->row_axis + 1] % layout->width;
      gint64 channel =
          layout->channels > 1 ? i / view.strides[layout->channel_axis] % layout->channels : 0;
      const guint8 *pixel = pixels + row * row_bytes + column * pixel_bytes;
      /* Grey is the luma of ITU-R BT.601. */
      int level = layout->channels == 1
                      ? (299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2] + 500) / 1000
                  : channel < pixel_bytes ? pixel[channel]
                                          : 255;

      hr_scalar_set_real (tensor->dtype, array->data, i,
                          hr_dtype_is_float (tensor->dtype) ? level / 255.0 : level);
    }
  return array;
}
