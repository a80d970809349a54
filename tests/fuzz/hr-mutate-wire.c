/* A libFuzzer mutator that changes one field of a message at any depth, and mends the lengths
 * around it. Changing bytes alone would seldom get past the reader to the ops. */
#include "engine/read/onnx/hr-onnx-fields.h"
#include "engine/read/onnx/hr-wire.h"
#include "engine/rules/hr-op.h"

#define MAX_FIELDS 256
#define MAX_DEPTH 16

gsize LLVMFuzzerMutate (guint8 *data, gsize size, gsize max_size);
gsize LLVMFuzzerCustomMutator (guint8 *data, gsize size, gsize max_size, guint seed);

typedef struct
{
  GRand *random;
  HrBlob *blob;
} Mutator;

static void
copy_span (HrWireReader *reader, HrWireSpan span, GByteArray *out)
{
  guint length = out->len;

  g_byte_array_set_size (out, length + (guint) hr_wire_span_get_size (span));
  if (out->len > length)
    hr_wire_read (reader, span, out->data + length);
}

static guint
pick (Mutator *self, guint count)
{
  return (guint) g_rand_int_range (self->random, 0, (gint32) count);
}

static gint64
pick_number (Mutator *self)
{
  static const gint64 edges[] = { G_MININT64,       G_MININT32,       1 << 10,
                                  1 << 20,          G_MAXINT32,       (gint64) 1 << 32,
                                  (gint64) 1 << 40, (gint64) 1 << 62, G_MAXINT64 };

  if (pick (self, 4) == 0)
    return edges[pick (self, G_N_ELEMENTS (edges))];
  return pick (self, 2) == 0 ? pick (self, 28) : (gint64) pick (self, 7) - 2;
}

static void
put_changed_bytes (Mutator *self, HrWireReader *reader, const HrWireField *field, GByteArray *out)
{
  gsize size = hr_wire_span_get_size (field->body);
  g_autofree guint8 *bytes = g_malloc0 (size + 8);
  gint64 number = pick_number (self);
  guint n_ops;
  const HrOpDef *const *ops = hr_op_list (&n_ops);

  hr_wire_read (reader, field->body, bytes);
  if (field->number == HR_NODE_PROTO_OP_TYPE)
    hr_wire_put_string (out, field->number, ops[pick (self, n_ops)]->name);
  else if (field->number == HR_TENSOR_PROTO_RAW && size >= sizeof number)
    {
      memcpy (bytes + pick (self, size / sizeof number) * sizeof number, &number, sizeof number);
      hr_wire_put_bytes (out, field->number, bytes, size);
    }
  else
    hr_wire_put_bytes (out, field->number, bytes,
                       pick (self, 3) == 0 ? 0 : LLVMFuzzerMutate (bytes, size, size + 8));
}

/* The changed message, or NULL if @message is none. */
static GByteArray *
mutate_message (Mutator *self, HrWireSpan message, int depth)
{
  g_autoptr (HrWireReader) reader = hr_wire_reader_new (self->blob);
  g_autofree HrWireField *fields = g_new (HrWireField, MAX_FIELDS);
  const HrWireField *field, *other;
  GByteArray *out;
  guint count = 0;

  for (HrWireSpan rest = message;
       count < MAX_FIELDS && hr_wire_next (reader, &rest, &fields[count]);)
    count++;
  if (count == 0 || !hr_wire_reader_check (reader, NULL))
    return NULL;
  /* The larger of two, so that the graph is chosen more often than the opset. */
  field = &fields[pick (self, count)];
  other = &fields[pick (self, count)];
  if (depth < 2 && hr_wire_span_get_size (other->whole) > hr_wire_span_get_size (field->whole))
    field = other;

  out = g_byte_array_new ();
  copy_span (reader, (HrWireSpan){ message.start, field->whole.start }, out);
  if (pick (self, 8) == 0)
    for (guint copies = pick (self, 3); copies > 0; copies--)
      copy_span (reader, other->whole, out);
  else if (field->type == HR_WIRE_VARINT)
    hr_wire_put_int (out, field->number, pick_number (self));
  else if (field->type != HR_WIRE_BYTES)
    hr_wire_put_float (out, field->number, (float) pick_number (self) / 2);
  else
    {
      GByteArray *inner = depth < MAX_DEPTH ? mutate_message (self, field->body, depth + 1) : NULL;

      if (inner != NULL)
        hr_wire_put_message (out, field->number, inner);
      else
        put_changed_bytes (self, reader, field, out);
    }
  copy_span (reader, (HrWireSpan){ field->whole.end, message.end }, out);
  return out;
}

gsize
LLVMFuzzerCustomMutator (guint8 *data, gsize size, gsize max_size, guint seed)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (seed);
  g_autoptr (GBytes) bytes = g_bytes_new (data, size);
  g_autoptr (HrBlob) blob = hr_blob_new_for_bytes (bytes);
  Mutator self = { random, blob };
  g_autoptr (GByteArray) changed =
      pick (&self, 8) > 0 ? mutate_message (&self, (HrWireSpan){ 0, size }, 0) : NULL;

  if (changed == NULL || changed->len == 0 || changed->len > max_size)
    return LLVMFuzzerMutate (data, size, max_size);
  memcpy (data, changed->data, changed->len);
  return changed->len;
}
