/* What the parts of the ONNX reader share. A failure sticks to the wire reader and ends every loop,
 * so the parts go on without checking, and leave valid but meaningless records. */
#pragma once

#include "engine/base/hr-error.h"
#include "engine/graph/hr-model-builder.h"
#include "engine/read/onnx/hr-onnx-fields.h"
#include "engine/read/onnx/hr-side-file.h"
#include "engine/read/onnx/hr-wire.h"

typedef struct
{
  HrWireReader *wire;
  HrModel *model;
  GHashTable *side_files; /* location → HrSideFile */
  guint64 description_bytes;
  guint64 kept_bytes; /* of small tensors' data */
  guint64 n_nodes;
  guint nesting;
  gboolean has_defaults; /* an input that has an initializer may still be given */
} HrParser;

void hr_parser_init (HrParser *self, HrModel *model);
void hr_parser_clear (HrParser *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (HrParser, hr_parser_clear)

void hr_parser_fail (HrParser *self, HrError code, const char *format, ...) G_GNUC_PRINTF (3, 4);

static inline gboolean
hr_parser_is_ok (const HrParser *self)
{
  return hr_wire_reader_check (self->wire, NULL);
}

/* Zeroed memory in the model. NULL, after failing, past HR_MAX_DESCRIPTION_BYTES. */
gpointer hr_parser_alloc (HrParser *self, guint64 count, gsize size);
/* These last as long as the model, and give "" after a failure. */
const char *hr_parser_keep_text (HrParser *self, const char *text);
const char *hr_parser_read_text (HrParser *self, const HrWireField *field);

/* Skips to the next field of @rest that has @number. */
gboolean hr_parser_next (HrParser *self, HrWireSpan *rest, guint32 number, HrWireField *field);
/* The last field that has @number, or an empty one whose number is 0. */
HrWireField hr_parser_find (HrParser *self, HrWireSpan message, guint32 number);
const char *hr_parser_find_text (HrParser *self, HrWireSpan message, guint32 number);
/* Fails past HR_MAX_NODES. */
guint hr_parser_count (HrParser *self, HrWireSpan message, guint32 number);
/* In a message that repeats a StringStringEntryProto as @number, the value for @key: all zeroes
 * or NULL if there is none. */
HrWireField hr_parser_find_entry (HrParser *self, HrWireSpan message, guint32 number,
                                  const char *key);
char *hr_parser_dup_entry (HrParser *self, HrWireSpan message, guint32 number, const char *key);

/* From a TensorProto, and from a SparseTensorProto. */
void hr_parser_read_tensor (HrParser *self, HrWireSpan message, HrStored *stored);
void hr_parser_read_sparse_tensor (HrParser *self, HrWireSpan message, HrStored *stored);

/* Gives the initializers and the inputs that were read from a GraphProto their origins. */
void hr_parser_read_origins (HrParser *parser, HrWireSpan message, HrSourceGraph *graph);
/* The innermost file and line outside PyTorch in a NodeProto's stack trace, or NULL. */
const char *hr_parser_read_code_place (HrParser *parser, HrWireSpan message);
