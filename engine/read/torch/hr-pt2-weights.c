#include "engine/read/torch/hr-pt2-weights.h"

/* A weight is copied while the file is opened if it is compressed, or not in row-major order, or in
 * so small a file that it may decide a shape. */
#define MAX_SMALL_BYTES 1024
#define MAX_COPIED_BYTES ((guint64) 1 << 30)

/* A weight's place in its file, in elements. */
typedef struct
{
  HrShape shape;
  gint64 offset, strides[HR_MAX_RANK];
  gsize element_bytes;
} Layout;

/* FALSE unless every element lies within @size bytes. */
static gboolean
read_layout (const json_t *meta, guint64 size, Layout *layout)
{
  double last =
      (double) (layout->offset = hr_aten_get_hint (json_object_get (meta, "storage_offset")));

  for (int axis = 0; axis < layout->shape.rank; axis++)
    {
      layout->strides[axis] =
          hr_aten_get_hint (json_array_get (json_object_get (meta, "strides"), (gsize) axis));
      if (layout->strides[axis] < 0 ||
          hr_aten_get_hint (json_array_get (json_object_get (meta, "sizes"), (gsize) axis)) !=
              layout->shape.dims[axis])
        return FALSE;
      last += (double) layout->strides[axis] * (double) (layout->shape.dims[axis] - 1);
    }
  return layout->offset >= 0 && (last + 1) * (double) layout->element_bytes <= (double) size &&
         json_array_size (json_object_get (meta, "sizes")) == (gsize) layout->shape.rank;
}

static void
copy_data (HrAten *aten, HrPt2Weights *self, const char *path, const Layout *layout,
           GByteArray *out)
{
  gint64 count = hr_shape_get_count (&layout->shape);
  g_autoptr (GBytes) file = NULL;

  self->copied_bytes += MAX (MIN (hr_archive_get_size (self->archive, path), G_MAXINT64 / 2),
                             count * layout->element_bytes);
  if (self->copied_bytes > MAX_COPIED_BYTES)
    hr_aten_fail (aten, HR_ERROR_LIMIT,
                  _ ("More than 1 GiB of the weights are compressed or not contiguous. Save the "
                     "program again with contiguous weights, and do not compress it."));
  else
    file = hr_archive_read (self->archive, path, MAX_COPIED_BYTES, &aten->error);
  if (file == NULL)
    return;
  hr_wire_put_header (out, HR_TENSOR_PROTO_RAW, count * layout->element_bytes);
  for (gint64 i = 0; i < count; i++)
    {
      gint64 place = layout->offset;

      for (gint64 axis = layout->shape.rank - 1, rest = i; axis >= 0;
           rest /= layout->shape.dims[axis--])
        place += rest % layout->shape.dims[axis] * layout->strides[axis];
      g_byte_array_append (
          out, (const guint8 *) g_bytes_get_data (file, NULL) + place * layout->element_bytes,
          (guint) layout->element_bytes);
    }
}

static void
add_data (HrAten *aten, HrPt2Weights *self, const char *name, Layout *layout, GByteArray *out)
{
  const json_t *own = json_object_get (self->weights, name),
               *entry = own != NULL ? own : json_object_get (self->constants, name),
               *meta = json_object_get (entry, "tensor_meta");
  const char *path = hr_aten_format (aten, "data/%s/%s", own != NULL ? "weights" : "constants",
                                     hr_json_get_text (entry, "path_name"));
  guint64 size = hr_archive_get_size (self->archive, path), start;

  if (size == 0 || json_is_true (json_object_get (entry, "use_pickle")) ||
      g_str_equal (hr_json_get_text (json_object_get (meta, "device"), "type"), "meta"))
    return;
  if (!read_layout (meta, size, layout))
    hr_aten_fail (aten, HR_ERROR_INVALID,
                  _ ("The data of the weight “%s” does not match its shape"), name);
  else if (size <= MAX_SMALL_BYTES || !hr_aten_is_contiguous (meta) ||
           !hr_archive_locate (self->archive, path, &start))
    copy_data (aten, self, path, layout, out);
  else
    {
      hr_wire_put_int (out, HR_TENSOR_PROTO_LOCATION, 1);
      hr_aten_put_entry (out, HR_TENSOR_PROTO_EXTERNAL, "location", "archive");
      hr_aten_put_entry (out, HR_TENSOR_PROTO_EXTERNAL, "offset",
                         hr_aten_format (aten, "%" G_GUINT64_FORMAT,
                                         start + layout->offset * layout->element_bytes));
    }
}

HrAtenValue *
hr_pt2_add_weight (HrAten *aten, HrPt2Weights *self, const char *name, const json_t *meta,
                   gboolean is_parameter)
{
  const json_t *sizes = json_object_get (meta, "sizes");
  HrDtype dtype = hr_aten_read_dtype (json_object_get (meta, "dtype"));
  Layout layout = { { (int) json_array_size (sizes) },
                    .element_bytes = hr_dtype_get_bytes (dtype, 1) };
  HrAtenValue *value;

  for (int axis = 0; axis < layout.shape.rank; axis++)
    layout.shape.dims[axis] = hr_aten_get_hint (json_array_get (sizes, (gsize) axis));
  if (!hr_shape_is_valid (&layout.shape))
    return hr_aten_fail (aten, HR_ERROR_INVALID, _ ("The file gives no shape for the tensor “%s”"),
                         name);
  value = hr_aten_store (aten, dtype, &layout.shape,
                         !is_parameter                                            ? "BUFFER"
                         : json_is_true (json_object_get (meta, "requires_grad")) ? "PARAMETER"
                                                                                  : HR_FROZEN_KIND);
  if (hr_shape_get_count (&layout.shape) > 0)
    add_data (aten, self, name, &layout, value->stored);
  return value;
}
